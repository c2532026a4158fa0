import { execFile } from "node:child_process";

/** Runs another project's test tool, with nothing of this environment. */
export function runTool(command, parameters, cwd): Promise<{ passed: boolean; output: string }> {
  return new Promise((resolve) => {
    const options = { cwd, env: { NO_COLOR: "1", COLUMNS: "160" }, maxBuffer: 2 ** 28 };
    execFile(command, parameters, options, (error, output, complaints) =>
      resolve({ passed: !error, output: output + complaints }),
    );
  });
}
