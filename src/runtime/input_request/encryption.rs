//! Encrypts the state that a client returns between round trips, and binds it to one call.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::{digest, rand};

use crate::runtime::{CallError, Store, lock_mutex};

pub const STATE_TTL_SECONDS: i64 = 600;
const MIN_KEY_BYTES: usize = 32;

/// Replicas share the key from `MCP_STATE_KEY`. If that variable is unset, the process generates a
/// random key.
static STATE_KEY: LazyLock<Result<LessSafeKey, String>> = LazyLock::new(|| {
    let key_material = match std::env::var_os("MCP_STATE_KEY").filter(|key| !key.is_empty()) {
        Some(shared_key) if shared_key.len() < MIN_KEY_BYTES => {
            return Err(format!("MCP_STATE_KEY must have at least {MIN_KEY_BYTES} characters"));
        }
        Some(shared_key) => shared_key.into_encoded_bytes(),
        None => generate_random_bytes::<MIN_KEY_BYTES>()?.to_vec(),
    };
    let key = UnboundKey::new(
        &CHACHA20_POLY1305,
        digest::digest(&digest::SHA256, &key_material).as_ref(),
    );
    Ok(LessSafeKey::new(key.expect("a SHA-256 digest has the length of a ChaCha20 key")))
});

/// Uniquely identifies an encrypted state.
pub type StateNonce = [u8; NONCE_LEN];

pub fn encrypt_state(plaintext: &[u8], associated_data: &str) -> Result<String, String> {
    let nonce: StateNonce = generate_random_bytes()?;
    let mut ciphertext = [&(get_unix_time() + STATE_TTL_SECONDS).to_be_bytes(), plaintext].concat();
    STATE_KEY
        .as_ref()?
        .seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(associated_data),
            &mut ciphertext,
        )
        .map_err(|_| "the request state is too large to encrypt")?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode([&nonce, ciphertext.as_slice()].concat()))
}

/// Returns `None` if the state was altered, has expired or belongs to another call.
pub fn decrypt_state(ciphertext: &str, associated_data: &str) -> Option<(StateNonce, Vec<u8>)> {
    let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(ciphertext).ok()?;
    let (nonce, ciphertext) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    let decrypted_bytes = STATE_KEY
        .as_ref()
        .ok()?
        .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(associated_data), ciphertext)
        .ok()?;
    let (expiry, plaintext) = decrypted_bytes.split_first_chunk()?;
    (get_unix_time() < i64::from_be_bytes(*expiry)).then(|| (*nonce, plaintext.to_vec()))
}

/// Marks `nonce` as used for a write. Returns false if this process, or a replica that shares
/// `store`, has already consumed `nonce`.
pub async fn consume_nonce(
    nonce: StateNonce,
    store: Option<&dyn Store>,
) -> Result<bool, CallError> {
    // The TTL is twice `STATE_TTL_SECONDS` to tolerate clock skew between replicas.
    let ttl = Duration::from_secs(2 * STATE_TTL_SECONDS.unsigned_abs());
    let is_unused = match store {
        Some(store) => store.consume_nonce(&BASE64_URL_SAFE_NO_PAD.encode(nonce), ttl).await?,
        None => true,
    };
    Ok(is_unused && consume_local_nonce(nonce))
}

fn consume_local_nonce(nonce: StateNonce) -> bool {
    static USED_NONCES: LazyLock<Mutex<HashMap<StateNonce, i64>>> = LazyLock::new(Mutex::default);
    let (mut used_nonces, now) = (lock_mutex(&USED_NONCES), get_unix_time());
    if used_nonces.len() == used_nonces.capacity() {
        used_nonces.retain(|_, expiry| now < *expiry);
    }
    used_nonces.insert(nonce, now + STATE_TTL_SECONDS).is_none()
}

fn get_unix_time() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn generate_random_bytes<const N: usize>() -> Result<[u8; N], String> {
    let mut bytes = [0; N];
    rand::SecureRandom::fill(&rand::SystemRandom::new(), &mut bytes)
        .map_err(|_| "the system's random number generator failed")?;
    Ok(bytes)
}
