// The routes of the runs API that name a conversation rather than a run.
import { liveRunOf } from "../../conversations/conversation.ts";
import type { Engine } from "../../engine.ts";
import { clearConversation } from "../../runs/clearing.ts";
import { bindingId } from "../../runs/records.ts";
import { type App, success } from "../app.ts";
import { runTarget } from "./run-schemas.ts";

export function sessionRoutes(app: App, engine: Engine, prefix = "/api/v1"): void {
  const { runs, records } = engine;
  const options = { schema: { body: runTarget } };

  app.post(`${prefix}/runs/cancel-active`, options, async ({ body, caller }) => {
    const live = liveRunOf(await runs.conversation(caller, body.agent_id, body.conversation_id, "write"));
    const isOwn = live && (await records.count({ _id: live.recordId, owner_subject: caller.subject })) > 0;
    const cancelled = isOwn ? await runs.cancel(live.recordId) : false;
    return success({ cancelled, run_id: cancelled ? live?.id : null });
  });

  app.post(`${prefix}/sessions/clear`, options, async ({ body, caller }) => {
    const { key, binding } = await runs.conversation(caller, body.agent_id, body.conversation_id, "write");
    const { closed } = await clearConversation(engine, body.agent_id, body.conversation_id);
    const nextEpoch = closed ? closed.epoch + 1 : (binding?.epoch ?? 0);
    const closedId = nextEpoch > 0 ? bindingId(key, nextEpoch - 1) : null;
    return success({ cleared: closed !== undefined, closed_binding_id: closedId, next_epoch: nextEpoch });
  });
}
