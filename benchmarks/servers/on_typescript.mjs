// The TypeScript SDK, with what common.py and peers.py serve. Given a port, it serves HTTP.

import { randomBytes } from "node:crypto";
import {
  McpServer,
  ResourceTemplate,
  createMcpHandler,
  createRequestStateCodec,
  inputRequired,
} from "@modelcontextprotocol/server";
import * as z from "zod";

const TOOLS = Number(process.env.BENCHMARK_TOOLS ?? 104);
const FORM = { type: "object", properties: { reason: { type: "string" } }, required: ["reason"] };
const ROWS = Array.from({ length: 50 }, (_, id) => ({
  id,
  title: `Ticket ${id}`,
  status: "open",
  score: id / 4,
  tags: ["billing", "urgent"],
}));

const tags = z.array(z.string());
const filter = z.object({ status: z.enum(["open", "closed"]), tags });
const query = z.object({ text: z.string(), filter, limit: z.int().default(10) });
const row = z.object({ id: z.int(), title: z.string(), status: z.string(), score: z.number(), tags });
const branch = z.object({
  name: z.string(),
  get branches() {
    return z.array(branch);
  },
});
const anything = z.record(z.string(), z.any());
const states = createRequestStateCodec({ key: randomBytes(32) });

const text = (text) => ({ content: [{ type: "text", text }] });
const data = (value) => ({ ...text(JSON.stringify(value)), structuredContent: value });
const tool = (input, outputSchema, run) => [
  { description: "A tool of the benchmark.", inputSchema: z.object(input), outputSchema },
  run,
];

const add = tool({ a: z.int(), b: z.int() }, z.int(), ({ a, b }) => data(a + b));
const ask = tool({ ticket: z.int() }, undefined, async ({ ticket }, { mcpReq }) => {
  if (mcpReq.requestState() !== undefined) {
    return text(`Closed ${ticket}: ${mcpReq.inputResponses.reason.content.reason}`);
  }
  const reason = inputRequired.elicit({ message: `Why close ${ticket}?`, requestedSchema: FORM });
  return inputRequired({ inputRequests: { reason }, requestState: await states.mint("asked") });
});
const named = Object.entries({
  add,
  search: tool({ query }, z.object({ rows: z.array(row) }), ({ query }) =>
    data({ rows: ROWS.slice(0, query.limit) }),
  ),
  mirror: tool({ tree: branch }, branch, ({ tree }) => data(tree)),
  relay: tool({ data: anything }, anything, (given) => data(given.data)),
  echo: tool({ text: z.string() }, undefined, (given) => text(given.text)),
  produce: tool({ size: z.int() }, undefined, ({ size }) => text("x".repeat(size))),
  count: tool({ total: z.int() }, z.int(), async ({ total }, { mcpReq }) => {
    for (let progress = 1; progress <= total; progress++) {
      const params = { progressToken: mcpReq._meta.progressToken, progress, total };
      await mcpReq.notify({ method: "notifications/progress", params });
    }
    return data(total);
  }),
  ask_read_only: ask,
  ask_single_use: ask,
});
const filler = () =>
  tool(
    { query: z.string(), limit: z.int().default(10), exact: z.boolean().default(false) },
    z.int(),
    ({ limit }) => data(limit),
  );
const tools = new Map(Array.from({ length: TOOLS }, (_, n) => named[n] ?? [`filler_${n}`, filler()]));

const topic = z.object({ topic: z.string() });
const resources = {
  "tickets://{number}": ({ number }) => ({ text: `Ticket ${number}` }),
  "zeros://{size}": ({ size }) => ({ blob: Buffer.alloc(Number(size)).toString("base64") }),
};

// The SDK wants a new server for each HTTP request, so one that names a tool gets only that tool.
function build({ requestInfo }) {
  const requestState = { verify: states.verify };
  const server = new McpServer({ name: "benchmark", version: "1" }, { requestState });
  const name = requestInfo?.headers.get("mcp-name");
  if (tools.has(name)) {
    server.registerTool(name, ...tools.get(name));
    return server;
  }
  for (const [each, definition] of name ? [] : tools) server.registerTool(each, ...definition);
  for (const [uris, read] of Object.entries(resources)) {
    server.registerResource(uris, new ResourceTemplate(uris, {}), {}, (uri, variables) => ({
      contents: [{ uri: uri.href, ...read(variables) }],
    }));
  }
  server.registerPrompt("review", { argsSchema: topic }, ({ topic }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Review ${topic}` } }],
  }));
  return server;
}

if (process.argv[2]) {
  const { createServer } = await import("node:http");
  const { toNodeHandler } = await import("@modelcontextprotocol/node");
  const address = { port: Number(process.argv[2]), host: "127.0.0.1", backlog: 2048 };
  createServer(toNodeHandler(createMcpHandler(build))).listen(address);
} else {
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  serveStdio(build);
}
