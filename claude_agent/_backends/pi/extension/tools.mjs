// The tools on offer. pi's own go under Claude Code's names and fields, so that the model, the
// messages and the guards all see one and the same call.

import { accessSync } from "node:fs";
import { homedir } from "node:os";
import { pathToFileURL } from "node:url";
import { config, faultIn, text } from "./host.mjs";
import { absolute, real } from "./paths.mjs";
import { SEARCHES } from "./search.mjs";

export const OUTPUT = "StructuredOutput";

const string = (description) => ({ type: "string", description });
const number = (description) => ({ type: "number", description });
const file_path = string("The path of the file");

// pi reads an unusual space in a path as a plain one, and so would open another file.
const exactly = (path) => (/[^\S ]/.test(path) ? pathToFileURL(path).href : path);

// pi would check all the calls of one reply first, and then run them at once. But a call may rest
// on the one before it, and so may the verdict on it: that one can make a link.
export const executionMode = (onlyReads) => (onlyReads ? "parallel" : "sequential");

const BUILT_IN = {
  ...SEARCHES,
  Bash: {
    description: "Run a bash command in the working directory. Long output is cut to its end.",
    required: { command: string("The command") },
    optional: { timeout: number("In milliseconds"), description: string("What it is for") },
    create: (library, cwd, { shellPath, shellCommandPrefix }) =>
      library.createBashToolDefinition(cwd, { shellPath, commandPrefix: shellCommandPrefix }),
    translate: ({ command, timeout }) => ({
      command,
      timeout: timeout ? timeout / 1000 : undefined,
    }),
  },
  Read: {
    description: "Read a text file or an image. Use offset and limit to go through a long file.",
    required: { file_path },
    optional: { offset: number("The first line, from 1"), limit: number("How many lines") },
    create: (library, cwd) => library.createReadToolDefinition(cwd),
    translate: ({ file_path, offset, limit }) => {
      accessSync(file_path); // Or pi would try similar names, which no guard has seen.
      return { path: exactly(file_path), offset, limit };
    },
  },
  Write: {
    description: "Write a whole file, and make its folder if need be.",
    required: { file_path, content: string("All that the file is to hold") },
    create: (library, cwd) => library.createWriteToolDefinition(cwd),
    translate: ({ file_path, content }) => ({ path: exactly(file_path), content }),
  },
  Edit: {
    description: "Replace one passage of a file.",
    required: {
      file_path,
      old_string: string("The exact text to replace. It must be in the file just once"),
      new_string: string("What to put in its place"),
    },
    create: (library, cwd) => library.createEditToolDefinition(cwd),
    translate: ({ file_path, old_string, new_string }) => ({
      path: exactly(file_path),
      edits: [{ oldText: old_string, newText: new_string }],
    }),
  },
};

/** A call's input with its path made absolute, so that a guard sees the file that is meant. */
export function anchored(name, input, cwd) {
  if (name in SEARCHES) return { ...input, path: absolute(input.path || ".", cwd) };
  const named = BUILT_IN[name]?.required.file_path && typeof input.file_path === "string";
  return named ? { ...input, file_path: absolute(input.file_path, cwd) } : input;
}

/** A call with all that the host's rules need to know of this machine. */
export function located(tool_name, input, cwd) {
  const call = { tool_name, input, cwd, home: homedir() };
  if (tool_name in SEARCHES) return { ...call, real: real(input.path) };
  return { ...call, real: BUILT_IN[tool_name]?.required.file_path && real(input.file_path) };
}

/** pi makes arguments fit their schema: a null becomes 0 or "null", and 1.7 becomes 1. */
export function uncoerced(name, input, written) {
  if (!BUILT_IN[name]) return structuredClone(written); // The host checks these by itself.
  for (const key of Object.keys(BUILT_IN[name].required))
    if (typeof written[key] !== "string") throw new Error(`${key} must be a string.`);
  return input;
}

export function builtIn(name, pi, library) {
  const { description, required, optional, create, translate, run } = BUILT_IN[name];
  return {
    name,
    label: name,
    description,
    promptSnippet: description,
    executionMode: executionMode(name === "Read" || name in SEARCHES),
    parameters: {
      type: "object",
      properties: { ...required, ...optional },
      required: Object.keys(required),
      additionalProperties: false,
    },
    execute(id, input, signal, _onUpdate, ctx) {
      if (run) return run(library, input, ctx);
      const own = create(library, ctx.cwd, pi.getSettings());
      return own.execute(id, translate(input), signal, undefined, ctx);
    },
  };
}

/** pi fails a call over a pattern that only Python can read, so that is left for the host. */
export function portable(schema) {
  return JSON.parse(JSON.stringify(schema), (_key, part) => {
    try {
      if (typeof part?.pattern === "string") new RegExp(part.pattern, "u");
      return part;
    } catch {
      const { pattern, description = "", ...rest } = part;
      return { ...rest, description: `${description} It must match ${pattern}`.trim() };
    }
  });
}

export function output(schema) {
  return {
    name: OUTPUT,
    label: OUTPUT,
    // pi leaves the schema's own description out of some requests.
    description: `Call this once, at the end, to give your answer. ${schema.description ?? ""}`,
    parameters: portable(schema),
    execute: async (_id, input) => ({
      content: [text("Received.")],
      details: input,
      terminate: true,
    }),
  };
}

/** Throws for a server's tool whose name would make this API reject every request. */
export function checkNames(tools, api = "") {
  const longest = api === "anthropic-messages" ? 128 : api.includes("openai") ? 64 : Infinity;
  const tool = tools.find(({ name }) => name.length > longest);
  if (!tool) return;
  throw faultIn(
    tool.server === config.localServer ? "tools" : `mcp_servers.${tool.server}`,
    `the tool ${tool.label} is sent as ${tool.name}, which has ${tool.name.length} characters, ` +
      `and the model's API takes ${longest} at the most. Give it a shorter name`,
  );
}

/** Any value as content that pi can send: text and images. */
export function toContent(value) {
  return (Array.isArray(value) ? value : [value]).map((part) => {
    if (part?.type === "image" && part.data)
      return { type: "image", data: part.data, mimeType: part.mimeType };
    if (part?.type === "text") return text(part.text);
    return text(typeof part === "string" ? part : JSON.stringify(part));
  });
}
