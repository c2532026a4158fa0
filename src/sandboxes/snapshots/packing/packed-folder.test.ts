import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, expect, test, vi } from "vitest";
import { removeTreeSync } from "../../../common/remove-tree.ts";
import { hashOfPack, idOf, TooLargeError } from "../format.ts";
import { CHUNK_BYTES } from "./entries.ts";
import { PackedFolder } from "./packed-folder.ts";

/** Lets a test give every file one ctime, as a clock that has not ticked would. */
const clock = vi.hoisted(() => ({ frozenAt: undefined }));
// Another file may have loaded the packer already, with the real module.
vi.hoisted(() => vi.resetModules());
vi.mock("node:fs", async (original) => {
  const real = await original();
  const frozen = (stat) => (place) => Object.assign(stat(place), clock.frozenAt && { ctimeMs: clock.frozenAt });
  return { ...real, lstatSync: frozen(real.lstatSync), fstatSync: frozen(real.fstatSync) };
});

const top = fs.mkdtempSync(join(tmpdir(), "harness-engine-packing-"));
afterAll(() => removeTreeSync(top));

const LIMIT = 2 ** 30;
const packs = new Map();
const sizeOf = ({ index, content }) => [...index, ...content].reduce((sum, hash) => sum + packs.get(hash).length, 0);

function folder(includes) {
  const root = fs.mkdtempSync(join(top, "größe-"));
  const packed = new PackedFolder(root, includes);
  const traffic = { sent: 0, fetched: 0 };
  let manifest;
  return {
    root,
    traffic,
    at: (path) => join(root, path),
    sh: (script) => execFileSync("sh", ["-ec", script], { cwd: root, encoding: "latin1" }),
    async save(limit = LIMIT) {
      traffic.sent = 0;
      const sink = async (bytes) => {
        traffic.sent += bytes.length;
        packs.set(hashOfPack(bytes), bytes);
      };
      manifest = (await packed.save(sink, limit, manifest && idOf(manifest))) ?? manifest;
      return manifest;
    },
    async restore(wanted) {
      traffic.fetched = 0;
      await packed.restore(async (hash) => {
        expect([...wanted.index, ...wanted.content]).toContain(hash);
        traffic.fetched += packs.get(hash).length;
        return packs.get(hash);
      }, wanted);
      manifest = wanted;
    },
  };
}

/** Everything that a snapshot keeps, read without any of its code. */
function contentsOf(root, prefix = "", firstNames = new Map()) {
  const place = (path) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
  return fs.readdirSync(place(prefix), "latin1").flatMap((name) => {
    const path = prefix + name;
    const { mode, mtimeMs, ino } = fs.lstatSync(place(path));
    const kind = mode & fs.constants.S_IFMT;
    const about = { path, mode, microseconds: Math.round(mtimeMs * 1000) };
    if (kind === fs.constants.S_IFLNK) return [{ ...about, target: fs.readlinkSync(place(path), "latin1") }];
    if (kind === fs.constants.S_IFDIR) return [about, ...contentsOf(root, `${path}/`, firstNames)];
    if (!firstNames.has(ino)) firstNames.set(ino, path);
    return [{ ...about, firstName: firstNames.get(ino), hash: hashOfPack(fs.readFileSync(place(path))) }];
  });
}

test("a restored folder has the same bytes, modes, times, links and names", async () => {
  const [from, to] = [folder(), folder()];
  from.sh(`mkdir -p empty .git/objects cache/module; : > nothing; printf '#!/bin/sh' > run; chmod 777 run
    printf x > "$(printf 'caf\\351\\nline')"; printf y > '-rf *'; printf z > 'größe 😀'; echo kept > cache/module/a
    ln -s /usr/bin/python3 python; ln -s "$(printf '../\\377')" dangling; ln -s loop loop; ln run .git/same
    touch -d '2001-02-03 04:05:06.789012' run; chmod -R a-w cache; chmod 3775 empty`);
  fs.writeFileSync(from.at("large"), randomBytes(5 * 1024 * 1024 + 1));
  await to.restore(await from.save());
  expect(contentsOf(to.root)).toEqual(contentsOf(from.root));
  await to.save();
  expect(to.traffic.sent).toBe(0);
});

test("what its owner has locked is saved, and stays locked", async () => {
  const [from, to] = [folder(), folder()];
  from.sh("mkdir -p shut/inner; echo secret > shut/inner/a; chmod 0 shut/inner/a shut/inner shut");
  const manifest = await from.save();
  await to.restore(manifest);
  await to.restore(manifest);
  const open = "for p in shut shut/inner shut/inner/a; do stat -c %a $p; chmod u+rx $p; done; cat shut/inner/a";
  expect([from.sh(open), to.sh(open)]).toEqual(["0\n0\n0\nsecret\n", "0\n0\n0\nsecret\n"]);
});

const paths = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
const CHANGES = {
  write: (path, _, size) => fs.writeFileSync(path, Buffer.alloc(size * 100_000, size)),
  append: (path, _, size) => fs.appendFileSync(path, Buffer.alloc(size * 1000, size)),
  mkdir: (path) => fs.mkdirSync(path, { recursive: true }),
  remove: (path) => fs.rmSync(path, { recursive: true }),
  rename: (path, other) => fs.renameSync(path, other),
  symlink: (path, other) => fs.symlinkSync(other, path),
  hardlink: (path, other) => fs.lstatSync(other).isFile() && fs.linkSync(other, path),
  chmod: (path, _, size) => fs.chmodSync(path, 0o700 + size),
};
const changes = fc.array(fc.tuple(fc.constantFrom(...Object.keys(CHANGES)), paths, paths, fc.nat(4)), {
  size: "medium",
  maxLength: 25,
});

function apply({ at }, steps) {
  for (const [name, path, other, size] of steps) {
    try {
      CHANGES[name](at(path), at(other), size);
    } catch {
      // Many of them make no sense for the folder as it is.
    }
  }
}

test("two folders that take turns to change, save and restore are always equal, whatever was left half done", async () => {
  const property = fc.asyncProperty(
    fc.array(fc.tuple(changes, changes, fc.boolean()), { maxLength: 5 }),
    async (rounds) => {
      let [writer, reader] = [folder(), folder()];
      for (const [wanted, abandoned, swaps] of rounds) {
        apply(writer, wanted);
        // The stat cache trusts only what is older than a tick of the clock.
        const changedAt = Date.now();
        if (swaps) await vi.waitUntil(() => Date.now() > changedAt + 16, { interval: 6 });
        const manifest = await writer.save();
        const expected = contentsOf(writer.root);
        for (const each of [reader, writer]) {
          apply(each, abandoned);
          await each.restore(manifest);
          expect(contentsOf(each.root)).toEqual(expected);
        }
        if (swaps) [writer, reader] = [reader, writer];
      }
    },
  );
  await fc.assert(property, { seed: 18, numRuns: 25 });
});

test("an edit of the same size within one tick of the clock is seen", async () => {
  const [from, to] = [folder(), folder()];
  const write = ({ at }, text) => {
    fs.writeFileSync(at("a"), text);
    fs.utimesSync(at("a"), 1, 1);
  };
  vi.useFakeTimers({ toFake: ["Date"] });
  clock.frozenAt = Date.now() + 0.5;
  try {
    write(from, "one");
    await from.save();
    write(from, "two");
    fs.writeFileSync(from.at("b"), "");
    const manifest = await from.save();
    await to.restore(manifest);
    write(to, "own");
    await to.restore(manifest);
    expect(to.sh("cat a; ls")).toBe("twoa\nb\n");
  } finally {
    clock.frozenAt = undefined;
    vi.useRealTimers();
  }
});

test("files that differ only in their bytes are told apart when their folders swap places after a restore", async () => {
  const [from, to, other] = [folder(), folder(), folder()];
  from.sh("mkdir a b; echo 1 > a/version; echo 2 > b/version; touch -d 1985-10-26 a/version b/version");
  const manifest = await from.save();
  // A restore that ends a second after it wrote its files, as a large one does.
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 1000 });
  await to.restore(manifest).finally(() => vi.useRealTimers());
  to.sh("mv a c; mv b a; mv c b");
  await other.restore(await to.save());
  expect(other.sh("cat a/version b/version")).toBe("2\n1\n");
});

test("a save and a restore cost what changed", async () => {
  const [from, to] = [folder(), folder()];
  for (let count = 0; count < 500; count++) fs.writeFileSync(from.at(`file-${count}`), randomBytes(100));
  fs.writeFileSync(from.at("log"), randomBytes(8 * CHUNK_BYTES));
  await to.restore(await from.save());
  from.sh("echo edit > file-1; echo more >> log; mv log renamed; cp renamed copy; rm file-2");
  await from.save();
  expect(from.traffic.sent).toBeLessThan(1000);
  from.sh("echo again > file-1; rm copy; mv renamed log");
  await to.restore(await from.save());
  await to.restore(await from.save());
  expect([from.traffic.sent, to.traffic.fetched]).toEqual([0, 0]);
  expect(contentsOf(to.root)).toEqual(contentsOf(from.root));
});

test("a snapshot does not grow with its history", async () => {
  const [from, to] = [folder(), folder()];
  fs.writeFileSync(from.at("big"), randomBytes(1_000_000));
  let manifest;
  for (let count = 0; count < 120; count++) {
    fs.writeFileSync(from.at(`kept-${count}`), randomBytes(100));
    if (count === 5) fs.rmSync(from.at("big"));
    manifest = await from.save();
    expect(manifest.index.length + manifest.content.length).toBeLessThan(40);
  }
  expect(sizeOf(manifest)).toBeLessThan(30_000);
  await to.restore(manifest);
  expect(contentsOf(to.root)).toEqual(contentsOf(from.root));
});

test("a folder past a limit is refused before anything is sent, and a save that failed is made up for", async () => {
  const [from, to] = [folder(), folder()];
  from.sh("echo one > a");
  await from.save();
  from.sh("echo two > a; truncate -s 1T huge");
  await expect(from.save()).rejects.toThrow(new TooLargeError("it holds more than 1073741824 bytes"));
  from.sh(
    `rm huge; name=$(printf %0200d 0); mkdir deep; for i in $(seq 25); do mkdir up; mv deep up/$name; mv up deep; done`,
  );
  await expect(from.save()).rejects.toThrow("a path that is too long");
  expect(from.traffic.sent).toBe(0);

  from.sh("rm -r deep");
  const set = vi.spyOn(packs, "set").mockImplementationOnce(() => {
    throw new Error("The store is away");
  });
  await expect(from.save()).rejects.toThrow("The store is away");
  set.mockRestore();
  await to.restore(await from.save());
  expect(to.sh("cat *")).toBe("two\n");
});

test("what the filter turns down is neither saved nor removed", async () => {
  const [from, to] = [folder((path) => path !== "tmp"), folder((path) => path !== "tmp")];
  from.sh("mkdir tmp; touch tmp/theirs a");
  to.sh("mkdir tmp; touch tmp/mine b; mkfifo pipe");
  await to.restore(await from.save());
  expect(to.sh("ls . tmp")).toBe(".:\na\ntmp\n\ntmp:\nmine\n");
  await to.restore(undefined);
  expect(to.sh("ls")).toBe("tmp\n");
});

test.each([
  ["a path with ..", { paths: ["dir", "link", "../outside/file", "twin"] }],
  ["a path with .. in a folder", { paths: ["..", "link", "../file", "twin"] }],
  ["an absolute path", { paths: ["dir", "link", "/file", "twin"] }],
  ["a path through a link", { paths: ["dir", "link", "link/file", "twin"] }],
  ["a character that would become a slash", { paths: ["dir", "link", "é..\u012ffile", "twin"] }],
  ["a path that the filter turns down", { paths: ["tmp", "link", "tmp/file", "twin"] }],
  ["a hard link to the outside", { targets: ["", "../outside", "", "../outside/theirs"] }],
  ["a hard link through a link", { targets: ["", "../outside", "", "link/theirs"] }],
])("a forged snapshot with %s is refused, and changes nothing", async (_, forged) => {
  const [from, to] = [folder(), folder((path) => path !== "tmp")];
  from.sh("echo text > file");
  const { index, content } = await from.save();
  const forge = (changes) => {
    const layer = {
      ...JSON.parse(gunzipSync(packs.get(index[0])).toString()),
      paths: ["dir", "link", "dir/file", "twin"],
      kinds: ["folder", "symlink", "file", "hardlink"],
      modes: [0o755, 0, 0o644, 0],
      mtimes: [0, 0, 0, 0],
      chunkCounts: [0, 0, 1, 0],
      targets: ["", "../outside", "", changes.paths?.[2] ?? "dir/file"],
      ...changes,
    };
    const pack = gzipSync(`${JSON.stringify(layer)}\n`);
    packs.set(hashOfPack(pack), pack);
    return { index: [hashOfPack(pack)], content };
  };
  await to.restore(forge({}));
  const before = contentsOf(to.root);
  await expect(to.restore(forge(forged))).rejects.toThrow("leads out of the folder");
  expect(contentsOf(to.root)).toEqual(before);
});

test("a link that was left where the snapshot has a folder or a file is not followed", async () => {
  const [from, to, outside] = [folder(), folder(), folder()];
  from.sh("mkdir dir; echo new > dir/file; echo new > file; echo new > hard");
  outside.sh("echo theirs > file");
  to.sh(`ln -s '${outside.root}' dir; ln -s '${outside.at("file")}' file; ln '${outside.at("file")}' hard`);
  await to.restore(await from.save());
  expect([outside.sh("cat *"), contentsOf(to.root)]).toEqual(["theirs\n", contentsOf(from.root)]);
});
