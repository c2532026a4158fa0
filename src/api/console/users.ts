import { z } from "zod";
import { pageSchema } from "../../services/paging.ts";
import type { Directory } from "../../services/users/directory.ts";
import {
  invitationSchema,
  newUserSchema,
  removalSchema,
  teamChangeSchema,
  teamViewSchema,
  userChangeSchema,
  userViewSchema,
} from "../../services/users/schemas.ts";
import type { Users } from "../../services/users/users.ts";
import type { Settings } from "../../settings/settings.ts";
import { type App, success } from "../app.ts";
import { originOf } from "../origin.ts";
import { answers, successOf } from "../responses.ts";
import { flag, searchQuery } from "./requests.ts";

const USERS = "/api/admin/users";
const TEAMS = "/api/admin/teams";

const byId = z.strictObject({ id: z.string().trim().min(1).max(320).describe("An email or a subject.") });

const SCHEMAS = {
  list: { summary: "List users (admins)", querystring: searchQuery, response: answers(pageSchema(userViewSchema)) },
  add: { summary: "Add a user (admins)", body: newUserSchema, response: { 201: successOf(invitationSchema) } },
  change: {
    summary: "Change a user's name, role or teams (admins)",
    querystring: byId,
    body: userChangeSchema,
    response: answers(userViewSchema),
  },
  link: { summary: "Make a user a sign-in link (admins)", querystring: byId, response: answers(invitationSchema) },
  remove: {
    summary: "Remove a user (admins)",
    querystring: byId.extend({ erase: flag.describe("Also erases their data.") }),
    response: answers(removalSchema),
  },
  teams: { summary: "List teams (admins)", querystring: searchQuery, response: answers(pageSchema(teamViewSchema)) },
  changeTeam: {
    summary: "Change who is in a team (admins)",
    body: teamChangeSchema,
    response: answers(teamViewSchema),
  },
};

export interface UserRoutesParts {
  users: Users;
  directory: Directory;
  settings: Settings;
}

export function userRoutes(app: App, { users, directory, settings }: UserRoutesParts): void {
  app.get(USERS, { schema: SCHEMAS.list }, async ({ query, caller }) => success(await directory.users(caller, query)));

  app.post(USERS, { schema: SCHEMAS.add }, async (request, reply) =>
    reply.code(201).send(success(await directory.add(request.caller, request.body, originOf(request, settings)))),
  );

  app.put(USERS, { schema: SCHEMAS.change }, async ({ query, body, caller }) =>
    success(await directory.change(caller, query.id, body)),
  );

  app.post(`${USERS}/link`, { schema: SCHEMAS.link }, async (request) =>
    success(await directory.link(request.caller, request.query.id, originOf(request, settings))),
  );

  app.delete(USERS, { schema: SCHEMAS.remove }, async ({ query, caller }) =>
    success(await users.remove(caller, query.id, query)),
  );

  app.get(TEAMS, { schema: SCHEMAS.teams }, async ({ query, caller }) => success(await directory.teams(caller, query)));

  app.put(TEAMS, { schema: SCHEMAS.changeTeam }, async ({ body, caller }) =>
    success(await directory.changeTeam(caller, body)),
  );
}
