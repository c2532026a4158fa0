import { expect, test } from "vitest";
import { uniqueId } from "../support/stack.ts";
import { AGENTS, data, draft, failure, put } from "./support.ts";

export function sharingTests(world) {
  const create = (client, fields) => data(client.post(AGENTS, draft(fields)));
  const change = (client, agent, fields) => put(client, `${AGENTS}?id=${agent._id}`, fields);
  const warningsOf = ({ warnings = [] }) => warnings.map(({ code, field_path }) => `${code} ${field_path}`);

  test("an admin is offered every known user's teams, and no share is dropped unsaid", async () => {
    const { admin, alice, engine } = world;
    const [known, unseen] = [uniqueId("known"), uniqueId("unseen")];
    await engine.signIn.accounts.saveUser({ _id: uniqueId("user"), kind: "user", groups: [`/${known}`] });
    const offered = async (client) => (await data(client.get(`${AGENTS}/teams`))).map(({ slug }) => slug);
    expect(await offered(admin)).toContain(known);
    expect(await offered(alice)).not.toContain(known);

    const agent = await create(admin, { shared_with_teams: [known, unseen] });
    expect(agent.shared_with_teams).toEqual([known, unseen]);
    expect(warningsOf(agent)).toEqual(["unknown_team shared_with_teams.1"]);
    await data(world.as("member", { groups: [unseen] }).get(`${AGENTS}/agents/${agent._id}`));

    for (const path of [AGENTS, "/api/skills"]) {
      const refused = await failure(alice.post(path, draft({ shared_with_teams: [unseen] })));
      expect(refused).toMatchObject({ status: 404, code: "TEAM_NOT_FOUND" });
      const noTeam = await failure(alice.post(path, draft({ visibility: "team" })));
      expect(noTeam).toMatchObject({ status: 400, code: "OWNER_TEAM_REQUIRED" });
    }
  });

  test("an agent that was stored open to no team can still be edited, and a private one's teams are flagged", async () => {
    const { agent_id: _id } = await world.stack.addAgent({ visibility: "team" });
    const edited = await data(change(world.admin, { _id }, { description: "Edited" }));
    expect(warningsOf(edited)).toEqual(["OWNER_TEAM_REQUIRED visibility"]);
    const closed = await data(change(world.admin, { _id }, { visibility: "private", shared_with_teams: ["ops"] }));
    expect(warningsOf(closed)).toEqual(["no_effect visibility"]);
  });

  test("whoever shares an agent is told which of its skills and subagents its users lack", async () => {
    const [ops, sales] = [uniqueId("ops"), uniqueId("sales")];
    const ann = world.as("ann", { groups: [ops, sales] });
    const skill = await data(ann.post("/api/skills", { name: uniqueId("Sorting") }));
    const child = await create(ann, { owner_team_slug: ops });
    const subagents = [{ agent_id: child._id, name: "child", description: "" }];
    const agent = await create(ann, { skills: [skill.id], subagents });
    expect(warningsOf(agent)).toEqual([]);

    const shared = await data(change(ann, agent, { visibility: "team", shared_with_teams: [ops, sales] }));
    expect(shared.warnings).toMatchObject([
      {
        field_path: "skills.0",
        message: expect.stringContaining(`"${skill.name}" is not shared with ${ops}, ${sales}, so`),
      },
      { field_path: "subagents.0", message: expect.stringContaining(`not shared with ${sales}, so`) },
    ]);
    await data(put(ann, `/api/skills?id=${skill.id}`, { visibility: "team", shared_with_teams: [ops, sales] }));
    await data(change(ann, child, { shared_with_teams: [sales] }));
    expect(warningsOf(await data(change(ann, agent, {})))).toEqual([]);
    const opened = await data(change(world.admin, agent, { visibility: "global", subagents: [] }));
    expect(opened.warnings).toMatchObject([{ message: expect.stringContaining("not shared with everyone") }]);
  });

  test("those who may only use an agent do not read its earlier versions", async () => {
    const ops = uniqueId("ops");
    const [ann, sam] = ["ann", "sam"].map((name) => world.as(name, { groups: [ops] }));
    const agent = await create(ann, { system_prompt: "A secret." });
    await data(change(ann, agent, { system_prompt: "Help.", visibility: "team", shared_with_teams: [ops] }));
    const paths = [
      `${AGENTS}/agents/${agent._id}/versions`,
      ...[1, 2].map((at) => `/api/v1/agents/${agent._id}?version=${at}`),
    ];
    const statuses = (client) => Promise.all(paths.map(async (path) => (await client.get(path)).status));
    expect([await statuses(ann), await statuses(sam)]).toEqual([
      [200, 200, 200],
      [403, 403, 200],
    ]);
  });
}
