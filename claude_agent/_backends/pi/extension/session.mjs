// Sets each session up as the host asked, and serves the requests that pi has no command for.

import { randomUUID } from "node:crypto";
import { guard } from "./guards.mjs";
import { ask, config, tell } from "./host.mjs";
import { mirror } from "./mirror.mjs";
import { real } from "./paths.mjs";
import { builtIn, checkNames, hosted, output } from "./tools.mjs";

const PROVIDER = config.providerName;
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export function extend(pi, library) {
  // pi loads its extensions afresh for each new or forked session. This must outlast them.
  const state = (globalThis[config.channel] ??= { spent: 0, hosted: [] });

  function offerTools() {
    const own = config.tools.map((name) => builtIn(name, pi, library));
    const answer = config.outputSchema ? [output(config.outputSchema)] : [];
    const tools = [...own, ...state.hosted, ...answer];
    for (const tool of tools) pi.registerTool(tool);
    return pi.getActiveTools();
  }

  /** Registers a model at the host's provider. pi's catalogue may know its price and limits. */
  function provide(id, known) {
    const {
      cost = FREE,
      contextWindow = 128000,
      maxTokens = 16384,
      input = ["text", "image"],
    } = known ?? {};
    const reasoning = known?.reasoning ?? (config.thinking ?? "off") !== "off";
    const quirks =
      known?.api === config.provider.api
        ? { compat: known.compat, thinkingLevelMap: known.thinkingLevelMap }
        : {};
    const models = [{ id, name: id, cost, contextWindow, maxTokens, input, reasoning, ...quirks }];
    pi.registerProvider(PROVIDER, { ...config.provider, models });
  }

  async function useModel(ctx, name) {
    const called = (model) => name === model.id || name === `${model.provider}/${model.id}`;
    const models = ctx.modelRegistry;
    const id = name.replace(new RegExp(`^${PROVIDER}/`), "");
    if (config.provider) provide(id, models.find(config.provider.api.split("-")[0], id));
    const model = config.provider ? models.find(PROVIDER, id) : models.getAvailable().find(called);
    if (!model) throw new Error(`Model not found: ${name}`);
    if (state.first && config.needsPrice && !model.cost.output)
      throw new Error(`${name} has no known price, so no budget can be kept.`);
    checkNames(state.hosted, model.api);
    if (!(await pi.setModel(model))) throw new Error(`No API key for ${name}`);
    if (config.thinking) pi.setThinkingLevel(config.thinking);
    state.model = name;
    return { model: model.id };
  }

  const requests = {
    async initialize(_body, ctx) {
      // pi would work in the folder that a resumed session was begun in, and not in the host's.
      if (real(ctx.cwd) !== process.cwd())
        throw new Error(`The session works in ${ctx.cwd}. Give that as cwd, or set fork_session.`);
      const tools = await hosted(ctx);
      const offered = await ask(ctx, "offered", { names: tools.map(({ name }) => name) });
      state.hosted = tools.filter(({ name }) => offered.includes(name));
      checkNames(state.hosted, ctx.model?.api);
      state.first = state.model ?? `${ctx.model?.provider}/${ctx.model?.id}`;
      if (config.title) pi.setSessionName(config.title);
      return { tools: offerTools(), cwd: ctx.cwd };
    },
    set_model: ({ model }, ctx) => useModel(ctx, String(model ?? state.first)),
    set_label: ({ entryId, label }) => pi.setLabel(entryId, label ?? undefined),
    navigate_tree: ({ entryId, ...how }, ctx) => ctx.navigateTree(entryId, how),
  };

  pi.registerCommand(config.channel, {
    async handler(line, ctx) {
      const { id, subtype, body } = JSON.parse(line);
      try {
        tell(ctx, "reply", { id, data: await requests[subtype](body, ctx) });
      } catch (error) {
        tell(ctx, "reply", { id, error: error.message, server: error.server });
      }
    },
  });

  pi.on("session_start", async (_event, ctx) => {
    try {
      offerTools();
      if (state.model ?? config.model) await useModel(ctx, state.model ?? config.model);
      tell(ctx, "hello", { session_id: ctx.sessionManager.getSessionId() });
    } catch (error) {
      tell(ctx, "failed", { error: error.message });
    }
  });

  // An idle pi would make billed requests of its own, to keep a cache warm.
  pi.on("cache_warming_decision", () => ({ action: "stop" }));

  // pi names a reply only once it has told of it. This name is in both the event and the file.
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") message.uuid = randomUUID();
  });

  if (config.mirrors) mirror(pi);
  if (config.provider) provide(config.model); // Or pi starts with a warning that it has no model.
  guard(pi, state);
}
