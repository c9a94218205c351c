// A minimal browser for oidc-provider's pages, and the OAuth state of an MCP client.
// Usage as a program: node browser.ts URL USER
import assert from "node:assert/strict";
import type { OAuthClientProvider } from "@modelcontextprotocol/client";

export const REDIRECT_URI = "http://127.0.0.1/callback";

/** Follows redirects and submits each form as `user`, until `REDIRECT_URI` or a page without a form. */
export async function authorizeInBrowser(
	startUrl: URL,
	user: string,
): Promise<URLSearchParams> {
	const cookies = new Map<string, string>();
	let [url, body]: [URL, URLSearchParams | undefined] = [startUrl, undefined];
	while (!url.href.startsWith(REDIRECT_URI)) {
		const headers = { cookie: [...cookies.values()].join("; ") };
		const method = body ? "POST" : "GET";
		const response: Response = await fetch(url, {
			method,
			body,
			headers,
			redirect: "manual",
		});
		for (const cookie of response.headers.getSetCookie()) {
			cookies.set(cookie.split("=")[0] ?? "", cookie.split(";")[0] ?? "");
		}
		const page = await response.text();
		assert(response.status < 400, page);
		const formAction = /<form[^>]* action="([^"]+)"/.exec(page)?.[1];
		const nextUrl = response.headers.get("location") ?? formAction;
		if (!nextUrl) break;
		const hiddenInputs = page.matchAll(
			/type="hidden" name="(\w+)" value="([^"]*)"/g,
		);
		const fields = Object.fromEntries(
			hiddenInputs.map(([, name, value]) => [name, value]),
		);
		url = new URL(nextUrl, url);
		body = formAction
			? new URLSearchParams({ ...fields, login: user, password: "any" })
			: undefined;
	}
	return url.searchParams;
}

/** Returns a getter and a setter for one in-memory value. */
function createAccessors<T>(): [() => T, (value: T) => void] {
	let storedValue: T;
	return [
		() => storedValue,
		(value) => {
			storedValue = value;
		},
	];
}

type StoredValue<K extends "tokens" | "discoveryState"> = Awaited<
	ReturnType<NonNullable<OAuthClientProvider[K]>>
>;

/** Returns an OAuth provider for client ID `editor`, and a getter for its latest authorization URL. */
export function createAuthProvider(
	issuer: string,
): [OAuthClientProvider, () => URL] {
	const [tokens, saveTokens] = createAccessors<StoredValue<"tokens">>();
	const [discoveryState, saveDiscoveryState] =
		createAccessors<StoredValue<"discoveryState">>();
	const [codeVerifier, saveCodeVerifier] = createAccessors<string>();
	const [getAuthorizationUrl, redirectToAuthorization] = createAccessors<URL>();
	const authProvider: OAuthClientProvider = {
		redirectUrl: REDIRECT_URI,
		clientMetadata: { redirect_uris: [REDIRECT_URI] },
		clientInformation: () => ({ client_id: "editor", issuer }),
		tokens,
		saveTokens,
		discoveryState,
		saveDiscoveryState,
		codeVerifier,
		saveCodeVerifier,
		redirectToAuthorization,
	};
	return [authProvider, getAuthorizationUrl];
}

if (import.meta.main) {
	const [url = "", user = ""] = process.argv.slice(2);
	await authorizeInBrowser(new URL(url), user);
}
