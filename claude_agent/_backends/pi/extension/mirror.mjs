// Tells the host of each line of the session's file, for its store. pi has no event for a new line,
// so the lines are counted at each point where it may have written one.

import { config, tell } from "./host.mjs";

const MOMENTS = [
  "message_start",
  "tool_execution_start",
  "turn_end",
  "agent_settled",
  "session_compact",
  "session_info_changed",
  "session_tree",
  "session_shutdown",
];

const isSaid = ({ message }) => message?.role === "user" || message?.role === "assistant";

export function mirror(pi) {
  let told = 0;

  function catchUp(_event, ctx) {
    const session = ctx.sessionManager;
    const lines = session.getEntries();
    if (!told && !lines.some(isSaid)) return; // Until then, pi itself writes no file.
    const about = { header: session.getHeader(), file: session.getSessionFile() };
    for (const line of lines.slice(told)) {
      const parent = session.getEntry(line.parentId)?.message?.uuid ?? line.parentId;
      tell(ctx, "written", { ...about, line, parent });
    }
    told = lines.length;
  }

  pi.on("session_start", ({ reason }, ctx) => {
    if (reason === "startup" && config.resumes) told = ctx.sessionManager.getEntries().length;
    else catchUp(undefined, ctx); // A fork begins with all the lines that it has copied.
  });
  for (const moment of MOMENTS) pi.on(moment, catchUp);
  // A message is written once its handlers have returned. Then pi may wait long for the model.
  let soon;
  pi.on("message_end", (event, ctx) => {
    clearImmediate(soon);
    soon = setImmediate(catchUp, event, ctx);
  });
  pi.on("session_shutdown", () => clearImmediate(soon)); // Its `ctx` would throw from then on.
}
