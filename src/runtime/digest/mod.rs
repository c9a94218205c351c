//! The digest of the `sha256` filter. It uses ring, which a server with TLS already links.

pub fn compute_sha256(bytes: &[u8]) -> Vec<u8> {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().to_vec()
}
