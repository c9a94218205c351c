//! `cookies: true`: stores the cookies that an API sets, separately for each caller.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use cookie_store::CookieStore;
use reqwest::Url;
use reqwest::header::{HeaderMap, SET_COOKIE};

use crate::runtime::cache::{Expiring, ExpiringCache};
use crate::runtime::http::CookieJar;
use crate::runtime::manifest::{self, Credential};
use crate::runtime::{CallContext, CallError, CowStr, lock_mutex};

const MAX_CALLERS: usize = 4096;
/// The size limit of each caller's cookie store. Servers commonly reject a larger `Cookie` header.
const MAX_STORE_BYTES: usize = 16 * 1024;
/// The minimum length of a cookie value that is redacted by itself. A shorter value, such as
/// `en-US`, occurs in ordinary data, so it is redacted only together with the cookie's name.
const MIN_SECRET_LENGTH: usize = 8;

type SharedStore = Arc<Mutex<CookieStore>>;

impl Expiring for SharedStore {
    /// Returns false while a call references the store, because the call may still add a cookie.
    fn is_expired(&self) -> bool {
        Arc::strong_count(self) == 1 && lock_mutex(self).iter_unexpired().next().is_none()
    }
}

pub struct CallerCookies {
    /// The headers in which callers send their own credential for this source.
    credential_headers: Vec<CowStr>,
    stores: ExpiringCache<CallerKey, SharedStore>,
}

/// The key of a caller's session. A different API credential selects a different session.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CallerKey {
    id: Option<String>,
    credentials: Vec<Option<String>>,
}

/// Call-scoped cookie stores, keyed by the address of the source's [`CallerCookies`].
#[derive(Default)]
struct CallStores(Mutex<HashMap<usize, SharedStore>>);

impl CallerCookies {
    pub fn new(config: &manifest::HttpSource) -> Self {
        let credential_headers = config.credentials().filter_map(|credential| match credential {
            Credential::Caller(caller) => Some(caller.from.clone()),
            _ => None,
        });
        Self {
            credential_headers: credential_headers.collect(),
            stores: ExpiringCache::new(MAX_CALLERS),
        }
    }

    fn get_store(&self, call: &CallContext) -> SharedStore {
        let caller = &call.caller;
        let credentials = self.credential_headers.iter().map(|name| caller.get_header(name));
        let key = CallerKey {
            id: caller.id().map(str::to_owned),
            credentials: credentials.map(|value| value.map(str::to_owned)).collect(),
        };
        // Callers with a `shared_name` and no credential are indistinguishable, so they must not
        // share a session.
        if caller.shared_name.is_some() && key.credentials.iter().all(Option::is_none) {
            let stores = call.get_or_init_state::<CallStores>();
            return lock_mutex(&stores.0)
                .entry(std::ptr::from_ref(self).addr())
                .or_default()
                .clone();
        }
        self.stores.get_or_insert_default(&key)
    }
}

impl CookieJar for CallerCookies {
    fn get_cookies(
        &self,
        call: &CallContext,
        url: &Url,
    ) -> Result<Vec<(String, String)>, CallError> {
        let store = self.get_store(call);
        let store = lock_mutex(&store);
        register_secrets(&store, call);
        let mut cookies = store.matches(url);
        // RFC 6265 section 5.4: servers use the first of two cookies with one name.
        cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        Ok(cookies.iter().map(|cookie| (cookie.name().into(), cookie.value().into())).collect())
    }

    fn store_cookies(
        &self,
        call: &CallContext,
        url: &Url,
        headers: &HeaderMap,
    ) -> Result<(), CallError> {
        if !headers.contains_key(SET_COOKIE) {
            return Ok(());
        }
        let insert_cookies = |store: &mut CookieStore| {
            for header in headers.get_all(SET_COOKIE) {
                // RFC 6265 requires a client to ignore an invalid cookie.
                let _ = store.parse(&String::from_utf8_lossy(header.as_bytes()), url);
            }
        };
        let store = self.get_store(call);
        let mut store = lock_mutex(&store);
        insert_cookies(&mut store);
        register_secrets(&store, call);
        if is_over_limit(&store) {
            let unexpired_cookies = store.iter_unexpired().cloned().map(Ok::<_, CallError>);
            *store = CookieStore::from_cookies(unexpired_cookies, false)?;
        }
        // If the store exceeds its size limit, only the newest cookies are kept, because they are
        // the most likely to identify the session.
        if is_over_limit(&store) {
            store.clear();
            insert_cookies(&mut store);
        }
        if is_over_limit(&store) {
            store.clear();
            return Err(CallError::upstream(format!(
                "The API set cookies that exceed the limit of {MAX_STORE_BYTES} bytes."
            )));
        }
        Ok(())
    }
}

fn is_over_limit(store: &CookieStore) -> bool {
    let cookie_sizes = store
        .iter_any()
        .map(|cookie| cookie.name().len() + cookie.value().len() + cookie.path.len());
    cookie_sizes.sum::<usize>() > MAX_STORE_BYTES
}

fn register_secrets(store: &CookieStore, call: &CallContext) {
    for cookie in store.iter_unexpired() {
        match cookie.value_trimmed() {
            "" => {}
            value if value.len() >= MIN_SECRET_LENGTH => call.register_secret(value),
            _ => call.register_secret(&format!("{}={}", cookie.name(), cookie.value())),
        }
    }
}
