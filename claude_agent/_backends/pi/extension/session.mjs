// Sets each session up as the host asked, and serves the requests that pi has no command for.

import { randomUUID } from "node:crypto";
import { guard } from "./guards.mjs";
import { beginRun, heldCall } from "./held.mjs";
import { ask, config, faultIn, tell } from "./host.mjs";
import { mirror } from "./mirror.mjs";
import { isPriced, modelNamed, overrides, provide, useModel } from "./models.mjs";
import { real } from "./paths.mjs";
import { SEARCHES, ripgrep } from "./search.mjs";
import { connect } from "./servers.mjs";
import { loadSkills, skillTool } from "./skills.mjs";
import { builtIn, checkNames, output } from "./tools.mjs";

/**
 * pi takes a reply that stops short of the model's limit for an overflow. It drops the reply from
 * the context, to compact and ask again. If it then does not ask, the caller has had that reply as
 * the answer, and the model must not forget it.
 */
function keepCutReply(_event, { sessionManager: session }) {
  const lines = session.getBranch();
  const { id, message } = lines.findLast((line) => line.message?.role === "assistant") ?? {};
  if (message?.stopReason !== "length") return;
  const edit = lines.findLast((line) => line.type === "context_edit" && line.targetId === id);
  if (edit?.replacement === null && message.content.every(({ type }) => type !== "toolCall"))
    session.appendContextEdit(id, { content: message.content });
}

export function extend(pi, library) {
  // pi loads its extensions afresh for each new or forked session. This must outlast them.
  const state = (globalThis[config.channel] ??= { spent: 0, served: [], model: config.model });

  function offerTools() {
    const own = config.tools.map((name) => builtIn(name, pi, library));
    const answer = config.outputSchema ? [output(config.outputSchema)] : [];
    const skill = state.skills?.size ? [skillTool(state.skills)] : [];
    state.tools = [...own, ...skill, ...state.served, ...answer];
    for (const tool of state.tools) pi.registerTool(tool);
    return pi.getActiveTools();
  }

  /** The host cannot be asked about the model that pi starts with until pi has started. */
  async function adjustFirstModel(ctx) {
    const model = ctx.model;
    const changed = await overrides(ctx, model);
    if (Object.keys(changed).length) {
      await useModel(pi, model, changed, state.served);
      Object.assign(state, { model: state.first, changed });
    }
    return isPriced(model, changed);
  }

  const requests = {
    async initialize(_body, ctx) {
      // pi would work in the folder that a resumed session was begun in, and not in the host's.
      if (real(ctx.cwd) !== process.cwd())
        throw new Error(`The session works in ${ctx.cwd}. Give that as cwd, or set fork_session.`);
      if (config.tools.some((name) => name in SEARCHES))
        await ripgrep(library, ["--version"]).catch(() => {
          throw faultIn("tools", "on pi, Glob and Grep need ripgrep. Put `rg` on PATH");
        });
      if (config.skills) state.skills = loadSkills(library, ctx);
      const { tools, statuses, instructions } = await connect(library, ctx);
      state.instructions = instructions;
      const offered = await ask(ctx, "offered", { names: tools.map(({ name }) => name) });
      state.served = tools.filter(({ name }) => offered.includes(name));
      checkNames(state.served, ctx.model?.api);
      state.first = state.model ?? `${ctx.model?.provider}/${ctx.model?.id}`;
      const priced = ctx.model ? await adjustFirstModel(ctx) : false;
      if (config.title) pi.setSessionName(config.title);
      return { tools: offerTools(), cwd: ctx.cwd, mcp_servers: statuses, priced };
    },
    async set_model(body, ctx) {
      const name = String(body.model ?? state.first);
      const model = modelNamed(pi, ctx, name);
      const changed = await overrides(ctx, model);
      if (config.needsPrice && !isPriced(model, changed))
        throw new Error(`${name} has no known price, so no budget can be kept.`);
      await useModel(pi, model, changed, state.served);
      Object.assign(state, { model: name, changed });
      return { model: model.id };
    },
    take_up(_body, ctx) {
      const held = heldCall(ctx);
      if (!state.tools.some(({ name }) => name === held?.call.name))
        throw new Error("The session has no held call of a tool that is on offer.");
      state.takingUp = held;
      beginRun(pi);
    },
    set_label: ({ entryId, label }) => pi.setLabel(entryId, label ?? undefined),
    navigate_tree: ({ entryId, ...how }, ctx) => ctx.navigateTree(entryId, how),
  };

  pi.registerCommand(config.channel, {
    async handler(line, ctx) {
      const { id, subtype, body } = JSON.parse(line);
      try {
        tell(ctx, "reply", { id, data: await requests[subtype](body, ctx) });
      } catch (error) {
        tell(ctx, "reply", { id, error: error.message, option: error.option });
      }
    },
  });

  pi.on("session_start", async (_event, ctx) => {
    try {
      offerTools();
      if (state.model)
        await useModel(pi, modelNamed(pi, ctx, state.model), state.changed, state.served);
      tell(ctx, "hello", { session_id: ctx.sessionManager.getSessionId() });
    } catch (error) {
      tell(ctx, "failed", { error: error.message });
    }
  });

  pi.on("before_agent_start", ({ systemPromptOptions: prompt }) => {
    if (!state.instructions?.length) return;
    const parts = [prompt.appendSystemPrompt, ...state.instructions];
    prompt.appendSystemPrompt = parts.filter(Boolean).join("\n\n");
  });

  pi.on("agent_before_settle", keepCutReply);
  pi.on("before_agent_start", keepCutReply); // A new process drops the reply once more.

  // An idle pi would make billed requests of its own, to keep a cache warm.
  pi.on("cache_warming_decision", () => ({ action: "stop" }));

  // pi names a reply only once it has told of it. This name is in both the event and the file.
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") message.uuid = randomUUID();
  });

  if (config.mirrors) mirror(pi);
  // Without this, pi starts with a warning that it has no model.
  if (config.provider) provide(pi, config.model);
  guard(pi, state);
}
