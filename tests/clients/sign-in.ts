// Runs oidc-provider, authenticates the official client to an MCP server through it, then sends
// tokens that the server must reject. Prints the results.
// Usage: node sign-in.ts ISSUER_URL MCP_URL
import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import {
	Client,
	StreamableHTTPClientTransport,
	UnauthorizedError,
} from "@modelcontextprotocol/client";
import Provider from "oidc-provider";
import {
	authorizeInBrowser,
	REDIRECT_URI,
	createAuthProvider,
} from "./browser.ts";

const [issuer = "", resource = ""] = process.argv.slice(2);
const SERVICE_CLIENT = { client_id: "robot", client_secret: "robot: secret+" };
const ALGORITHMS = ["RS256", "PS256", "ES256", "EdDSA"] as const;
const results: Record<string, unknown> = {};

// The signing algorithm and TTL of the next access token.
const tokenOptions = {
	alg: "RS256" as (typeof ALGORITHMS)[number],
	ttlSeconds: 600,
};
const keyPairs = [
	generateKeyPairSync("rsa", { modulusLength: 2048 }),
	generateKeyPairSync("ec", { namedCurve: "P-256" }),
	generateKeyPairSync("ed25519"),
];
const provider = new Provider(issuer, {
	jwks: {
		keys: keyPairs.map((pair) => pair.privateKey.export({ format: "jwk" })),
	},
	clients: [
		{
			...SERVICE_CLIENT,
			grant_types: ["client_credentials"],
			response_types: [],
		},
		{
			client_id: "editor",
			token_endpoint_auth_method: "none",
			redirect_uris: [REDIRECT_URI],
		},
	],
	ttl: { ClientCredentials: () => tokenOptions.ttlSeconds },
	features: {
		clientCredentials: { enabled: true },
		resourceIndicators: {
			getResourceServerInfo: () => ({
				scope: "use admin",
				accessTokenFormat: "jwt",
				jwt: { sign: { alg: tokenOptions.alg } },
			}),
		},
	},
});
// oidc-provider logs with `console.info`, and stdout is reserved for `results`.
console.info = console.error;
await once(
	provider.listen(Number(new URL(issuer).port), "127.0.0.1"),
	"listening",
);

const [authProvider, getAuthorizationUrl] = createAuthProvider(issuer);
const requestedScopes: unknown[] = [];

/** Asserts that calling tool `name` is unauthorized, then authorizes and retries the call. */
async function authorizeAndCallTool(name: string): Promise<string | undefined> {
	const createTransport = () =>
		new StreamableHTTPClientTransport(new URL(resource), { authProvider });
	const callTool = async (transport: StreamableHTTPClientTransport) => {
		const client = new Client({ name: "sign-in", version: "1" });
		await client.connect(transport);
		return await client.callTool({ name, arguments: {} });
	};
	const unauthorizedTransport = createTransport();
	await assert.rejects(callTool(unauthorizedTransport), UnauthorizedError);
	requestedScopes.push(getAuthorizationUrl().searchParams.get("scope"));
	await unauthorizedTransport.finishAuth(
		await authorizeInBrowser(getAuthorizationUrl(), "ada"),
	);
	const [block] = (await callTool(createTransport())).content;
	return block?.type === "text" ? block.text : undefined;
}

results["signed in"] = await authorizeAndCallTool("get_path");
results["stepped up"] = await authorizeAndCallTool("read_secret");
results["requested scopes"] = requestedScopes;

async function issueToken(
	scope = "use admin",
	audience = resource,
): Promise<string> {
	const tokenRequest = {
		...SERVICE_CLIENT,
		grant_type: "client_credentials",
		scope,
		resource: audience,
	};
	const response = await fetch(`${issuer}/token`, {
		method: "POST",
		body: new URLSearchParams(tokenRequest),
	});
	assert(response.ok, await response.clone().text());
	return ((await response.json()) as { access_token: string }).access_token;
}

async function callWithToken(token: string): Promise<number | string> {
	const request = {
		jsonrpc: "2.0",
		id: 1,
		method: "tools/call",
		params: { name: "read_secret" },
	};
	const response = await fetch(resource, {
		method: "POST",
		headers: {
			authorization: `Bearer ${token}`,
			"content-type": "application/json",
		},
		body: JSON.stringify(request),
	});
	const { error } = (await response.json()) as { error?: { message: string } };
	return error ? `${response.status} ${error.message}` : response.status;
}

for (const alg of ALGORITHMS) {
	tokenOptions.alg = alg;
	results[alg] = await callWithToken(await issueToken());
}
const unsignedHeader = Buffer.from('{"alg":"none"}').toString("base64url");
results.unsigned = await callWithToken(
	`${unsignedHeader}.${(await issueToken()).split(".")[1]}.`,
);
results["another audience"] = await callWithToken(
	await issueToken("use admin", "https://other.example"),
);
results["missing scope"] = await callWithToken(await issueToken("use"));
tokenOptions.ttlSeconds = 1;
const shortLivedToken = await issueToken();
await setTimeout(2100);
results.expired = await callWithToken(shortLivedToken);

process.stdout.write(JSON.stringify(results), () => process.exit(0));
