// Hooks, permission checks and limits, at the points of a run where pi waits for an extension.

import { setTimeout as pause } from "node:timers/promises";

import { BEHIND, WAITS, settle } from "./held.mjs";
import { ask, config, tell, text, textOf } from "./host.mjs";
import { OUTPUT, anchored, located, toContent, uncoerced } from "./tools.mjs";

const NUDGE = `You have not given your answer yet. Call the ${OUTPUT} tool now.`;

const note = (content) => ({ customType: "claude-agent", content, display: false });
const entry = (content) => ({ type: "custom_message", ...note(content) });
const specific = (outputs, key) =>
  outputs.map((o) => o.hookSpecificOutput?.[key]).filter((v) => v != null);
const objections = (outputs) =>
  outputs.filter((o) => o.decision === "block").map((o) => o.reason ?? "Blocked by a hook.");

function freeze(value) {
  if (value && typeof value === "object") Object.values(Object.freeze(value)).forEach(freeze);
}

export function guard(pi, state) {
  const fresh = () => ({
    replies: 0,
    misses: 0,
    steerChecks: [],
    unreadSteers: 0,
    written: new Map(),
    notes: new Map(),
    promptNotes: [],
  });
  let run = fresh();

  /** From here on the run starts no tool and no request. */
  function end(ctx, reason, detail) {
    if (run.ending) return;
    run.ending = true;
    tell(ctx, "ending", { reason, detail });
    // Whoever finds the turn in the store after a crash must not take it for unfinished.
    if (config.mirrors) pi.appendEntry("claude-agent-ending", reason);
  }

  async function hooks(ctx, event, fields) {
    if (!config.hookEvents.includes(event)) return [];
    const outputs = await ask(ctx, "hooks", {
      hook_event_name: event,
      session_id: ctx.sessionManager.getSessionId(),
      transcript_path: ctx.sessionManager.getSessionFile() ?? "",
      cwd: ctx.cwd,
      ...fields,
    });
    const last = outputs.find((output) => output.continue === false);
    if (last) end(ctx, "hook_stopped", last.stopReason);
    return outputs;
  }

  /** Returns the input that the call may run with, or nothing if it is held. Throws a refusal. */
  async function permit(ctx, tool_name, given, tool_use_id) {
    let input = anchored(tool_name, given, ctx.cwd);
    const outputs = await hooks(ctx, "PreToolUse", { tool_name, tool_input: input, tool_use_id });
    const decisions = specific(outputs, "permissionDecision");
    if (outputs.some((output) => output.decision === "approve")) decisions.push("allow");
    const hooked = ["deny", "defer", "ask", "allow"].find((decision) =>
      decisions.includes(decision),
    );
    const denials = outputs.filter(
      (output) => output.hookSpecificOutput?.permissionDecision === "deny",
    );
    if (hooked === "deny")
      throw new Error(specific(denials, "permissionDecisionReason")[0] ?? "Blocked by a hook.");
    run.notes.set(tool_use_id, specific(outputs, "additionalContext"));
    input = anchored(tool_name, specific(outputs, "updatedInput").at(-1) ?? input, ctx.cwd);

    const refusal = new Error(`Permission to use ${tool_name} has been denied.`);
    const verdict = await ask(ctx, "judge", { ...located(tool_name, input, ctx.cwd), hooked });
    if (hooked === "defer") {
      if (await ask(ctx, "forbids", located(tool_name, input, ctx.cwd))) throw refusal;
      run.held = { id: tool_use_id, name: tool_name, input };
      return undefined;
    }
    if (verdict === "allow") return input;
    if (verdict !== "ask") throw refusal;
    const answer = await ask(ctx, "can_use_tool", { tool_name, input, tool_use_id });
    if (answer.interrupt) end(ctx, "aborted_tools");
    if (answer.interrupt) ctx.abort();
    if (answer.behavior !== "allow") throw new Error(answer.message);
    input = anchored(tool_name, answer.updatedInput, ctx.cwd);
    if (await ask(ctx, "forbids", located(tool_name, input, ctx.cwd))) throw refusal;
    return input;
  }

  pi.on("tool_execution_start", ({ toolCallId, args }) => void run.written.set(toolCallId, args));

  async function beforeTool({ toolName, toolCallId, input }, ctx) {
    if (run.ending) return { block: true, reason: "The turn has ended." };
    if (run.held) return { block: true, reason: BEHIND, terminate: true };
    try {
      const given = uncoerced(toolName, input, run.written.get(toolCallId));
      const permitted = await permit(ctx, toolName, given, toolCallId);
      if (run.held) return { block: true, reason: WAITS, terminate: true };
      const approved = { ...permitted };
      for (const key of Object.keys(input)) delete input[key];
      freeze(Object.assign(input, approved)); // No later extension may change what was approved.
    } catch (error) {
      tell(ctx, "denied", { tool_name: toolName, tool_use_id: toolCallId, tool_input: input });
      throw error;
    }
  }

  async function afterTool({ toolName, toolCallId, input, content, details, isError }, ctx) {
    const call = { tool_name: toolName, tool_input: input, tool_use_id: toolCallId };
    let outputs;
    try {
      outputs = await (isError
        ? hooks(ctx, "PostToolUseFailure", { ...call, error: textOf(content) })
        : hooks(ctx, "PostToolUse", { ...call, tool_response: content }));
    } catch (error) {
      // pi would go on with the very output that a hook may have been there to withhold.
      return { content: [text(`The tool's output was withheld. ${error.message}`)], isError: true };
    }
    const replaced = [
      ...specific(outputs, "updatedMCPToolOutput"),
      ...specific(outputs, "updatedToolOutput"),
    ];
    const notes = [
      ...(run.notes.get(toolCallId) ?? []),
      ...specific(outputs, "additionalContext"),
      ...objections(outputs),
    ];
    if (!replaced.length && !notes.length) return;
    const shown = replaced.length ? toContent(replaced.at(-1)) : content;
    // Beside an image, pi sends each text as a block of its own, and the API rejects a blank one.
    const parts = [...shown, ...notes.map(text)].filter((part) => part.text?.trim() !== "");
    return { content: parts, details: toolName === OUTPUT ? details : {} };
  }

  /** Returns the notes for the model. */
  async function afterBatch(calls, results, ctx) {
    const tool_calls = results.map(({ toolName, toolCallId, content }) => ({
      tool_name: toolName,
      tool_use_id: toolCallId,
      tool_input: calls.find((block) => block.id === toolCallId)?.arguments,
      tool_response: content,
    }));
    const outputs = await hooks(ctx, "PostToolBatch", { tool_calls }).catch(() => []);
    for (const reason of objections(outputs)) end(ctx, "hook_stopped", reason);
    return specific(outputs, "additionalContext");
  }

  /** pi runs only the calls of a reply that it has just received, so these are its steps. */
  async function takeUp(held, ctx) {
    const { id, name, arguments: written } = held.call;
    const call = { toolName: name, toolCallId: id, input: structuredClone(written) };
    const failure = (words) => ({ content: [text(words)], isError: true });
    run.written.set(id, written);
    const blocked = await beforeTool(call, ctx).catch((error) => ({ reason: error.message }));
    tell(ctx, "taken_up");
    if (run.held) return;
    let result = failure(blocked?.reason ?? "The turn was stopped.");
    if (!blocked && !ctx.signal.aborted) {
      try {
        const tool = state.tools.find((each) => each.name === name);
        result = await tool.execute(id, call.input, ctx.signal, undefined, ctx);
      } catch (error) {
        result = failure(error.message);
      }
      result = { ...result, ...(await afterTool({ ...call, ...result }, ctx)) };
    }
    const message = settle(ctx, held, result);
    for (const words of run.ending ? [] : await afterBatch([held.call], [message], ctx))
      ctx.sessionManager.appendCustomMessageEntry("claude-agent", words, false);
  }

  /** A steer that the model has yet to read is a new prompt, and that drops the held call. */
  function endIfHeld(ctx) {
    if (!run.held || run.ending || run.unreadSteers) return;
    tell(ctx, "held", run.held);
    run.ending = true;
  }

  pi.on("tool_call", beforeTool);
  pi.on("tool_result", afterTool);

  async function checkInput({ text: prompt, streamingBehavior }, ctx) {
    try {
      const outputs = await hooks(ctx, "UserPromptSubmit", { prompt });
      const [objection] = objections(outputs);
      if (objection !== undefined || outputs.some((output) => output.continue === false)) {
        if (ctx.isIdle()) end(ctx, "hook_stopped", objection);
        return { action: "handled" };
      }
      for (const title of specific(outputs, "sessionTitle")) pi.setSessionName(title);
      const notes = specific(outputs, "additionalContext");
      if (!ctx.isIdle() && streamingBehavior === "steer") run.unreadSteers++;
      if (ctx.isIdle()) run.promptNotes = notes;
      else if (notes.length) return { action: "transform", text: [prompt, ...notes].join("\n\n") };
    } catch (error) {
      // pi would send the prompt on.
      if (ctx.isIdle()) end(ctx, "hook_stopped", error.message);
      return { action: "handled" };
    }
  }

  pi.on("input", async (input, ctx) => {
    if (ctx.isIdle()) run = fresh();
    const check = checkInput(input, ctx);
    if (!ctx.isIdle()) run.steerChecks.push(check);
    return check;
  });

  /** The host's hooks are withdrawn when a run ends, so a steer that they still have is lost. */
  async function awaitSteers() {
    while (run.steerChecks.length) {
      await run.steerChecks.shift();
      await pause(0); // By then pi has queued it.
    }
  }

  pi.on("before_agent_start", () => {
    if (run.promptNotes.length) return { message: note(run.promptNotes.join("\n\n")) };
  });

  const checkBudget = (ctx) =>
    state.spent >= (config.maxBudget ?? Infinity) && end(ctx, "error_max_budget_usd");

  pi.on("turn_start", async (_event, ctx) => {
    const held = state.takingUp;
    state.takingUp = undefined;
    // After a fault in a handler pi goes on, and would ask the model with the call unsettled.
    if (held) await takeUp(held, ctx).catch(() => end(ctx, "error_during_execution"));
    endIfHeld(ctx);
    checkBudget(ctx);
    if (run.replies >= (config.maxTurns ?? Infinity)) end(ctx, "error_max_turns");
    if (run.misses > config.outputRetries) end(ctx, "error_max_structured_output_retries");
    if (run.ending) ctx.abort();
  });

  pi.on("turn_end", async ({ message, toolResults }, ctx) => {
    if (run.held) await awaitSteers();
    if (run.ending || run.held || !toolResults.length) return;
    return { entries: (await afterBatch(message.content, toolResults, ctx)).map(entry) };
  });

  pi.on("session_compact", ({ compactionEntry }) => {
    state.spent += compactionEntry?.usage?.cost.total ?? 0;
  });

  pi.on("message_end", ({ message }, ctx) => {
    if (message.role === "assistant") {
      state.spent += message.usage.cost.total;
      if (message.stopReason === "error" || message.stopReason === "aborted") return;
      run.replies++;
      run.said = textOf(message.content);
      checkBudget(ctx);
    } else if (message.role === "user") {
      run.unreadSteers = Math.max(0, run.unreadSteers - 1);
      run.held = undefined;
    } else if (message.role === "toolResult" && message.toolCallId === run.held?.id) {
      message.held = true;
    } else if (message.role === "toolResult" && message.toolName === OUTPUT) {
      if (message.isError) run.misses++;
      else run.answered = true;
    }
  });

  pi.on("agent_before_settle", async ({ outcome }, ctx) => {
    await awaitSteers();
    endIfHeld(ctx);
    if (run.ending || run.held || outcome !== "completed") return;
    const goOn = (words) => ({ entries: [entry(words)], continue: true });
    if (config.outputSchema && !run.answered && run.misses++ < config.outputRetries)
      return goOn(NUDGE);
    const fields = { stop_hook_active: run.pushedOn ?? false, last_assistant_message: run.said };
    const outputs = await hooks(ctx, "Stop", fields).catch(() => []);
    await awaitSteers();
    const reasons = [...objections(outputs), ...specific(outputs, "additionalContext")];
    if (run.ending || !reasons.length) return;
    run.pushedOn = true;
    return goOn(`Stop hook feedback:\n${reasons.join("\n")}`);
  });
}
