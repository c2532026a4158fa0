import { expect, test } from "vitest";
import { uniqueId } from "../support/stack.ts";
import { data, failure, put } from "./support.ts";

const USERS = "/api/admin/users";
const TEAMS = "/api/admin/teams";

const newEmail = () => `${uniqueId("user")}@example.com`;

/** Spends the link, and gives a way to call the engine with its session. */
async function follow(link) {
  const [cookie] = (await fetch(link, { redirect: "manual" })).headers.get("set-cookie").split(";");
  return async (method, path, body) => {
    const headers = { cookie, ...(body && { "content-type": "application/json" }) };
    return (await fetch(new URL(path, link), { method, headers, body: JSON.stringify(body) })).json();
  };
}

export function userTests(world) {
  test("an added user signs in by link, has each change at once, and cannot give up being an admin", async () => {
    const email = newEmail();
    const { link } = await data(world.admin.post(USERS, { email: ` ${email.toUpperCase()} `, teams: ["a", "a"] }));
    const call = await follow(link);
    expect((await call("GET", "/api/auth/me")).data).toMatchObject({ email, groups: ["a"], is_admin: false });
    await data(put(world.admin, `${USERS}?id=${email}`, { role: "admin" }));
    expect((await call("GET", "/api/auth/me")).data).toMatchObject({ groups: ["a"], is_admin: true });
    expect(await call("PUT", `${USERS}?id=${email}`, { role: "user" })).toMatchObject({ field: "role" });

    await data(world.admin.post(`${USERS}/link?id=${email}`));
    const { items } = await data(world.admin.get("/api/v1/audit?action=user"));
    const acts = items.filter(({ target_name }) => target_name === email).map(({ action }) => action);
    expect(acts).toEqual(["user.link", "user.update", "user.create"]);
  });

  test("requests at once never make two users of one address", async () => {
    const email = newEmail();
    const answers = await Promise.all([1, 2, 3].map(() => world.admin.post(USERS, { email })));
    const { total } = await data(world.admin.get(`${USERS}?search=${email}`));
    expect(total).toBe(answers.filter(({ status }) => status === 201).length);
    expect(total).toBeLessThan(2);
  });

  test("a team changes only if every user who is named can be changed here", async () => {
    const [email, team, outsider] = [newEmail(), uniqueId("team"), newEmail()];
    await data(world.admin.post(USERS, { email }));
    await world.stack.store
      .collection("harness_users")
      .put({ _id: outsider, kind: "user", email: outsider, groups: [] });
    const change = (more) => put(world.admin, TEAMS, { team, ...more });
    const teams = async () => (await data(world.admin.get(`${TEAMS}?search=${team}`))).items;

    expect(await failure(change({ add: [email, "nobody"] }))).toMatchObject({ status: 404, field: "add" });
    expect((await failure(change({ add: [email, outsider] }))).code).toBe("user_not_local");
    expect((await failure(world.admin.post(`${USERS}/link?id=${outsider}`))).code).toBe("user_not_local");
    expect((await failure(world.admin.post(USERS, { email: outsider }))).code).toBe("user_exists");
    expect(await teams()).toEqual([]);
    await data(change({ add: [email] }));
    expect(await teams()).toMatchObject([{ name: team, members: [{ email }] }]);
    await data(change({ remove: [email] }));
    expect(await teams()).toEqual([]);
  });
}
