// Runs oidc-provider until standard input closes, with device codes and token exchange.
// Usage: node identity-provider.ts ISSUER_URL API_TOKENS_BY_USER
import { generateKeyPairSync } from "node:crypto";
import { jwtVerify } from "jose";
import Provider, { errors } from "oidc-provider";
import { REDIRECT_URI } from "./browser.ts";

const [issuer = "", apiTokensJson = "{}"] = process.argv.slice(2);
const apiTokens: Record<string, string> = JSON.parse(apiTokensJson);
const TOKEN_EXCHANGE_GRANT = "urn:ietf:params:oauth:grant-type:token-exchange";
const DEVICE_CODE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";
const TEAMS_BY_USER: Record<string, string> = { ada: "ops", bob: "sales" };

const { privateKey, publicKey } = generateKeyPairSync("rsa", {
	modulusLength: 2048,
});
const publicClient = {
	token_endpoint_auth_method: "none" as const,
	redirect_uris: [REDIRECT_URI],
};
const provider = new Provider(issuer, {
	jwks: { keys: [privateKey.export({ format: "jwk" })] },
	clients: [
		{ ...publicClient, client_id: "editor" },
		{
			...publicClient,
			client_id: "cli",
			application_type: "native",
			grant_types: ["authorization_code", "refresh_token", DEVICE_CODE_GRANT],
		},
		{
			client_id: "team-tools",
			client_secret: "exchange-secret",
			grant_types: [TOKEN_EXCHANGE_GRANT],
			response_types: [],
		},
	],
	rotateRefreshToken: true,
	extraTokenClaims: (_context, token) =>
		"accountId" in token ? { team: TEAMS_BY_USER[token.accountId] } : undefined,
	features: {
		deviceFlow: { enabled: true },
		resourceIndicators: {
			getResourceServerInfo: () => ({
				scope: "tools",
				accessTokenFormat: "jwt",
			}),
		},
	},
});

// oidc-provider does not implement token exchange. This grant returns the subject's API token.
provider.registerGrantType<{ subject_token: string; audience: string }>(
	TOKEN_EXCHANGE_GRANT,
	async (context) => {
		const { subject_token, audience } = context.oidc.params;
		const { payload } = await jwtVerify(subject_token, publicKey, { issuer });
		if (audience !== "tickets") throw new errors.InvalidTarget();
		context.body = {
			access_token: apiTokens[payload.sub ?? ""],
			issued_token_type: "urn:ietf:params:oauth:token-type:access_token",
			token_type: "Bearer",
		};
	},
	["subject_token", "audience"],
);

provider.listen(Number(new URL(issuer).port), "127.0.0.1");
process.stdin.resume().on("end", () => process.exit(0));
