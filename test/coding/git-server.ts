// A repository on one of `startSites`' servers, which wants the token.
import { execFileSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TOKEN } from "../programs/sites.ts";

export function serveRepository(sites, parent, files) {
  const folder = mkdtempSync(join(parent, "git-"));
  const git = (args, input) => execFileSync("git", ["-C", folder, ...args], { input, env: { PATH: process.env.PATH } });
  function commit(changed) {
    for (const [name, text] of Object.entries(changed)) writeFileSync(join(folder, name), text);
    git(["add", "."]);
    git(["-c", "user.name=Shop", "-c", "user.email=shop@example.com", "commit", "-m", "Change the shop"]);
  }
  git(["init", "-b", "main"]);
  commit(files);

  function serve(response, { url, headers }, body) {
    if (headers.authorization !== `Bearer ${TOKEN}`) {
      return response.writeHead(401, { "www-authenticate": "Basic" }).end();
    }
    const [service, command] = /git-(\w+-pack)$/.exec(url);
    const isListing = url.includes("?");
    const banner = `# service=${service}\n`;
    response.setHeader("content-type", `application/x-${service}-${isListing ? "advertisement" : "result"}`);
    if (isListing) response.write(`${(banner.length + 4).toString(16).padStart(4, "0")}${banner}0000`);
    response.end(git([command, "--stateless-rpc", ...(isListing ? ["--advertise-refs"] : []), "."], body));
  }
  for (const path of ["info/refs", "git-upload-pack", "git-receive-pack"]) sites.routes.set(`/shop.git/${path}`, serve);
  return { folder, url: `${sites.shop.url}/shop.git`, commit, git: (...args) => git(args).toString().trim() };
}
