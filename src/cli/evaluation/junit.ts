// An evaluation's results as JUnit XML.
import type { Trial } from "../../client/index.ts";
import { type Finished, faultsOf } from "./reports.ts";

/** XML 1.0 has no way to write most control characters. */
const escaped = (text: string): string =>
  text
    .toWellFormed()
    .replace(/[^\P{Cc}\t\n\r]|[\ufffe\uffff]/gu, "\ufffd")
    .replace(/[<>&"\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);

function element(name: string, attributes: Record<string, string | number>, inner = ""): string {
  const written = Object.entries(attributes).map(([key, value]) => ` ${key}="${escaped(String(value))}"`);
  return `<${name}${written.join("")}>${inner}</${name}>`;
}

/** A trial that never ended is an error, so that an evaluation which was cut short does not look green. */
function testCase(classname: string, name: string, trial: Trial | undefined, why: string): string {
  if (!trial) return element("testcase", { classname, name }, element("error", { message: `Not run: ${why}` }));
  const faults = faultsOf(trial);
  const tag = trial.status === "failed" ? "failure" : "error";
  const fault = faults[0] === undefined ? "" : element(tag, { message: faults[0] }, escaped(faults.join("\n")));
  const output = element("system-out", {}, escaped([...trial.unanswered, trial.answer].join("\n")));
  return element("testcase", { classname, name, time: trial.duration_ms / 1000 }, fault + output);
}

export function junitOf(evaluations: readonly Finished[]): string {
  const suites = evaluations.flatMap(({ agent_id, variants, repeats, results, status }) =>
    variants.map(({ label, passed, failed }, variant) => {
      const suite = `${agent_id}: ${label}`;
      const tests = results.flatMap(({ name, trials }) =>
        Array.from({ length: repeats }, (_, repeat) => {
          const trial = trials.find((one) => one.variant === variant && one.repeat === repeat);
          return testCase(suite, repeats > 1 ? `${name} #${repeat + 1}` : name, trial, status);
        }),
      );
      const counts = { tests: tests.length, failures: failed, errors: tests.length - passed - failed };
      return element("testsuite", { name: suite, ...counts }, `\n${tests.join("\n")}\n`);
    }),
  );
  return `<?xml version="1.0" encoding="UTF-8"?>\n${element("testsuites", {}, `\n${suites.join("\n")}\n`)}\n`;
}
