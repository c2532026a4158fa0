import { CLIENTS } from "./clients.ts";
import { describeClients } from "./suite.ts";

describeClients(CLIENTS, ["a defined agent"]);
