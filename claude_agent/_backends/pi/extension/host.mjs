// The line to the host. pi's dialogs and notices carry it, under a name that only the host knows.

import { readFileSync } from "node:fs";

export const config = JSON.parse(readFileSync(new URL("./config.json", import.meta.url), "utf8"));

export function tell(ctx, kind, body = {}) {
  ctx.ui.notify(config.channel + JSON.stringify({ kind, body }));
}

/** Returns the host's answer. Throws if it declines, or the question is withdrawn. */
export async function ask(ctx, subtype, body) {
  const question = JSON.stringify({ subtype, body });
  const answer = await ctx.ui.input(config.channel, question, { signal: ctx.signal });
  if (!answer) throw new Error("The turn was stopped.");
  const { value, error } = JSON.parse(answer);
  if (value === undefined) throw new Error(error ?? "The host gave no answer.");
  return value;
}

export const warn = (ctx, option, words) => tell(ctx, "warning", { option, words });

/** An error that the host reports as the fault of one of its options. */
export const faultIn = (option, words) => Object.assign(new Error(words), { option });

export const text = (words) => ({ type: "text", text: words });

export const textOf = (content) => content.flatMap((part) => part.text ?? []).join("\n");
