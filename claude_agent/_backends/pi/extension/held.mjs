// A call that waits for a person. pi cannot end a run with a call unanswered, so the call gets a
// stand-in for its result, marked `held`. The process that carries out the decision takes the
// stand-in out of the model's context, and writes the true result after it.

import { tell } from "./host.mjs";

export const WAITS = "This call needs a person's approval, and has not run.";
export const BEHIND =
  "This call has not run, because an earlier one waits for a person's approval. " +
  "Make it again if it is still needed.";

/** The call that the session has stopped at, and the lines that make way for its result. */
export function heldCall(ctx) {
  const lines = ctx.sessionManager.getBranch();
  const reply = lines.findLastIndex(({ message }) => message?.stopReason === "toolUse");
  const standIn = lines.slice(reply).find(({ message }) => message?.held);
  if (!standIn) return undefined;
  const call = lines[reply].message.content.find(({ id }) => id === standIn.message.toolCallId);
  // A run that had to be aborted ends in an empty reply, which would part the call from its result.
  const empty = lines.slice(reply + 1).filter(({ message }) => message?.role === "assistant");
  return { call, obsolete: [standIn, ...empty].map(({ id }) => id) };
}

/** Gives the call its result, and returns that as a message. */
export function settle(ctx, { call, obsolete }, { content, details, isError = false }) {
  const about = { role: "toolResult", toolCallId: call.id, toolName: call.name };
  const message = { ...about, content, details, isError, timestamp: Date.now() };
  for (const id of obsolete) ctx.sessionManager.appendContextEdit(id, null);
  ctx.sessionManager.appendMessage(message);
  tell(ctx, "message", message);
  return message;
}

/** Only a message can begin a run. No API is sent one that is empty. */
export function beginRun(pi) {
  pi.sendMessage(
    { customType: "claude-agent", content: [], display: false },
    { triggerTurn: true },
  );
}
