// Four releases of a service that stores a user's name. Usage: node service.mjs RELEASE MIGRATIONS_DIR
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createSchemaGate, registerWriter } from "mongo-predeploy";
import { MongoClient } from "mongodb";

const releases = [
  { read: (user) => user.name, write: (name) => ({ $set: { name } }) },
  // Release 0 still writes only `name`, so where there is one, it is the current value.
  {
    read: (user) => ("name" in user ? user.name : user.fullName),
    write: (name) => ({ $set: { name, fullName: name } }),
  },
  // Release 1 still prefers `name`, so a write takes the old value away.
  { read: (user) => user.fullName, write: (name) => ({ $set: { fullName: name }, $unset: { name: "" } }) },
  { read: (user) => user.fullName, write: (name) => ({ $set: { fullName: name } }) },
];

const [release, dir] = process.argv.slice(2);
const { read, write } = releases[release];
const client = new MongoClient(process.env.MONGODB_URI);
const db = client.db(process.env.MONGODB_DATABASE);
const users = db.collection("users");

const { status, problems } = await createSchemaGate({ db, dir }).check();
if (status === "unhealthy") {
  console.log(problems.join(" "));
  process.exit(1);
}
const writer = await registerWriter({ db, dir, service: `release-${release}` });

/** `PUT /ID` stores a name and counts the write. Both it and `GET /ID` answer with the user. */
const server = createServer(async (request, response) => {
  const _id = Number(request.url.slice(1));
  if (request.method === "PUT") {
    await users.updateOne({ _id }, { ...write(await text(request)), $inc: { writes: 1 } }, { upsert: true });
  }
  const user = await users.findOne({ _id });
  response.end(JSON.stringify({ name: read(user), writes: user.writes }));
});
await once(server.listen(0, "127.0.0.1"), "listening");
console.log(`http://127.0.0.1:${server.address().port}`);

await once(process, "SIGTERM");
await once(server.close(), "close");
await writer.close();
await client.close();
