// Which model pi uses, with the host's provider, prices and limit on output.

import { ask, config } from "./host.mjs";
import { checkNames } from "./tools.mjs";

const PROVIDER = config.providerName;
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** Registers a model at the host's provider. pi's catalogue may know its price and limits. */
export function provide(pi, id, known) {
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

export function modelNamed(pi, ctx, name) {
  const called = (model) => name === model.id || name === `${model.provider}/${model.id}`;
  const models = ctx.modelRegistry;
  const id = name.replace(new RegExp(`^${PROVIDER}/`), "");
  if (config.provider) provide(pi, id, models.find(config.provider.api.split("-")[0], id));
  const model = config.provider ? models.find(PROVIDER, id) : models.getAvailable().find(called);
  if (!model) throw new Error(`Model not found: ${name}`);
  return model;
}

/** The fields of a model that the host overrides. */
export async function overrides(ctx, model) {
  const cost = await ask(ctx, "prices", { model: model.id, known: model.cost.output > 0 });
  return { ...(cost && { cost }), ...(config.maxTokens && { maxTokens: config.maxTokens }) };
}

/** A price of 0 counts only if the host has given it. To pi, it means that none is known. */
export const isPriced = (model, changed) => "cost" in changed || model.cost.output > 0;

export async function useModel(pi, model, changed, tools) {
  checkNames(tools, model.api);
  if (!(await pi.setModel({ ...model, ...changed })))
    throw new Error(`No API key for ${model.provider}/${model.id}`);
  if (config.thinking) pi.setThinkingLevel(config.thinking);
}
