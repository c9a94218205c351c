// Authenticates the official client as USER, calls each tool in ARGUMENTS_BY_TOOL, and prints the results.
// Usage: node multi-user.ts ISSUER_URL MCP_URL USER ARGUMENTS_BY_TOOL
import assert from "node:assert/strict";
import {
	Client,
	StreamableHTTPClientTransport,
	UnauthorizedError,
} from "@modelcontextprotocol/client";
import { authorizeInBrowser, createAuthProvider } from "./browser.ts";

const [issuer = "", resource = "", user = "", argumentsJson = "{}"] =
	process.argv.slice(2);
const argumentsByTool: Record<string, Record<string, unknown>> = JSON.parse(
	argumentsJson,
);
const [authProvider, getAuthorizationUrl] = createAuthProvider(issuer);
const createTransport = () =>
	new StreamableHTTPClientTransport(new URL(resource), { authProvider });
const createClient = () => new Client({ name: "multi-user", version: "1" });

const unauthenticatedTransport = createTransport();
await assert.rejects(
	createClient().connect(unauthenticatedTransport),
	UnauthorizedError,
);
await unauthenticatedTransport.finishAuth(
	await authorizeInBrowser(getAuthorizationUrl(), user),
);
const client = createClient();
await client.connect(createTransport());

const { tools } = await client.listTools();
const results: Record<string, unknown> = {
	tools: tools.map((tool) => tool.name),
};
for (const [name, input] of Object.entries(argumentsByTool)) {
	results[name] = await client.callTool({ name, arguments: input }).then(
		({ content: [block], isError }) =>
			isError || block?.type !== "text" ? { error: block } : block.text,
		(error: Error) => ({ error: error.message }),
	);
}
process.stdout.write(JSON.stringify(results), () => process.exit(0));
