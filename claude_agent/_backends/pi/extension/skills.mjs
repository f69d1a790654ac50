// The `Skill` tool. pi would have the model read a skill's file, which a rule about skills could
// not tell from any other read.

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ask, config, faultIn, text, warn } from "./host.mjs";
import { real } from "./paths.mjs";

const RULE = /[^\s,(]+(\([^)]*\))?/g;

/** The file of each skill on offer, by its name. */
function filesOf(library, ctx) {
  const { names, folders, trustsProject } = config.skills;
  const places = [library.getAgentDir(), ...(trustsProject ? [join(ctx.cwd, ".pi")] : [])];
  const found = places.flatMap(
    (place) => library.loadSkillsFromDir({ dir: join(place, "skills"), source: "user" }).skills,
  );
  const files = new Map(found.map(({ name, filePath }) => [name, filePath]));
  for (const name of names ?? [])
    if (!files.has(name)) throw faultIn("skills", `pi has no skill named ${name}`);
  return [
    ...[...files].filter(([name]) => names?.includes(name) ?? true),
    ...Object.entries(folders).map(([name, folder]) => [name, join(folder, "SKILL.md")]),
  ];
}

export function loadSkills(library, ctx) {
  const skills = new Map();
  for (const [name, file] of filesOf(library, ctx)) {
    const written = readFileSync(file, "utf8").replace(/^\uFEFF/, "");
    try {
      const { frontmatter, body } = library.parseFrontmatter(written);
      const description = frontmatter.description ?? frontmatter.when_to_use;
      if (!description || frontmatter["disable-model-invocation"] === true) continue;
      const allowed = frontmatter["allowed-tools"] ?? [];
      const rules = Array.isArray(allowed) ? allowed : (String(allowed).match(RULE) ?? []);
      skills.set(name, { description, body, rules, folder: dirname(real(file)) });
      if (/(^|\s)!`/.test(body))
        warn(
          ctx,
          "skills",
          `${name} has a shell command, which pi shows the model but does not run`,
        );
    } catch {
      const fault = "has front matter that is not valid YAML, so the model is not offered it";
      warn(ctx, "skills", `${real(file)} ${fault}`);
    }
  }
  return skills;
}

export function skillTool(skills) {
  const listing = [...skills].map(([name, { description }]) => `- ${name}: ${description}`);
  return {
    name: "Skill",
    label: "Skill",
    description: `Load one of these skills when it fits the task:\n${listing.join("\n")}`,
    executionMode: "sequential",
    parameters: {
      type: "object",
      properties: {
        skill: { type: "string", description: "Its name" },
        args: { type: "string", description: "What it is to work on" },
      },
      required: ["skill"],
      additionalProperties: false,
    },
    async execute(_id, { skill: name, args }, _signal, _onUpdate, ctx) {
      const skill = skills.get(name);
      if (!skill) throw new Error(`There is no skill named ${name}.`);
      await ask(ctx, "grant", { rules: skill.rules });
      const parts = [`The skill's files are in ${skill.folder}`];
      parts.push(skill.body.replaceAll("$ARGUMENTS", () => args ?? ""));
      if (args && !skill.body.includes("$ARGUMENTS")) parts.push(`Arguments: ${args}`);
      return { content: [text(parts.join("\n\n"))], details: {} };
    },
  };
}
