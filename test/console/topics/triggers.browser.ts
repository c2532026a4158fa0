import { expect, test } from "vitest";
import { AGENTS, data, draft } from "../../console-api/support.ts";
import { audit, button, describeConsole, dialog, field, shown, signIn, submit, world } from "../support.ts";

describeConsole("triggers", () => {
  test("a schedule is added in the editor, shows its next times, and is run now", async () => {
    const { page, api } = await signIn();
    const { _id, name } = await data(api.post(AGENTS, draft({ harness: { id: "native" } })));
    await page.goto(`agents/${_id}?step=advanced`);
    await button(page, "Add trigger").click();
    const trigger = page.getByRole("group", { name: "trigger 1", exact: true });
    await field(trigger, "Trigger ID").fill("new-year");
    await field(trigger, "Message").fill("Report on the year.");
    await field(trigger, "Cron line").fill("61 0 1 1 *");
    await shown(trigger.getByText("Invalid value for minute"));
    await trigger.scrollIntoViewIfNeeded();
    await audit(page, "trigger-fields");
    await field(trigger, "Cron line").fill("0 0 1 1 *");
    await button(page, "Save").click();
    await expect.poll(async () => (await data(api.get(`/api/triggers?agent_id=${_id}`))).items).toHaveLength(1);

    world.stack.model.script({ chunks: ["A good year."] });
    await page.goto(`triggers?search=${name}`);
    await shown(page.getByText("next on"));
    await audit(page, "triggers");
    await button(page, "Run now: new-year").click();
    await button(dialog(page), "Run").click();
    await shown(page.getByText("Completed"));
    await audit(page, "trigger");
    await page.locator(".rows .row-title").click();
    await shown(page.getByText("A good year."));
  });

  test("a clone's schedule does not tick beside the original's", async () => {
    const { page, api } = await signIn();
    const triggers = [{ id: "new-year", schedule: "@yearly", message: "Report." }];
    const { _id } = await data(api.post(AGENTS, draft({ harness: { id: "native" }, triggers })));
    await page.goto(`new-agent?from=${_id}`);
    await button(page, "Save").click();
    const cloned = async () => (await api.get(`/api/triggers/${_id}-new/new-year`)).body.data;
    await expect.poll(cloned).toMatchObject({ enabled: false, next_times: [] });
  });

  test("a service account is made, and its key is shown once", async () => {
    const { page } = await signIn({ admin: true });
    await data(
      world.replica
        .as("root", { groups: ["admins"] })
        .post("/api/admin/users", { email: "a@example.com", teams: ["sre"] }),
    );
    await page.goto("service-accounts");
    await button(page, "New service account").click();
    await field(page, "Name").fill("alerts");
    await field(page, "Team").selectOption("sre");
    await submit(page, "Create");
    await button(page, "New key for sre/alerts").click();
    await field(page, "Name").fill("Production");
    await submit(page, "Create");
    await shown(page.getByText(/^hek_/));
    await audit(page, "service-accounts");
  });
});
