//! Sends the startup message, and authenticates by password, MD5, SCRAM or client certificate.

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{self, ChannelBinding, ScramSha256};
use postgres_protocol::message::{backend::Message, frontend};
use ring::digest;

use super::message_stream::{MessageStream, SessionError};
use super::settings::Settings;

/// The session parameters that the statement and value parsers require. Connection poolers accept
/// all three.
const REQUIRED_PARAMETERS: [(&str, &str); 3] =
    [("client_encoding", "UTF8"), ("DateStyle", "ISO"), ("standard_conforming_strings", "on")];

/// Returns the startup parameters that are also session settings.
pub fn list_session_parameters(settings: &Settings) -> impl Iterator<Item = (&str, &str)> {
    let application_name = settings.application_name.as_deref();
    REQUIRED_PARAMETERS.into_iter().chain(application_name.map(|name| ("application_name", name)))
}

/// Authenticates the connection, and returns the process id and secret key for a cancel request.
pub async fn authenticate_connection(
    stream: &mut MessageStream,
    settings: &Settings,
    certificate: Option<&[u8]>,
) -> Result<(i32, i32), SessionError> {
    let optional_parameters = [("database", &settings.database), ("options", &settings.options)];
    let parameters = (optional_parameters.into_iter())
        .filter_map(|(name, value)| Some((name, value.as_deref()?)))
        .chain([("user", settings.user.as_str())])
        .chain(list_session_parameters(settings));
    frontend::startup_message(parameters, &mut stream.output)?;
    let get_password = || {
        let password = settings.password.as_deref().map(str::as_bytes);
        password.ok_or_else(|| {
            build_authentication_error(
                "the server requires a password, and the URL has no password",
            )
        })
    };
    let (mut cancel_key, mut is_channel_binding_satisfied) =
        ((0, 0), !settings.requires_channel_binding);
    let mut is_first_message = true;
    loop {
        let message = stream.receive_message().await?;
        let method = match message {
            Message::AuthenticationSasl(_) => Some("scram-sha-256"),
            Message::AuthenticationMd5Password(_) => Some("md5"),
            Message::AuthenticationCleartextPassword => Some("password"),
            _ => is_first_message.then_some("none"),
        };
        is_first_message = false;
        if let Some(method) = method.filter(|name| !settings.authentication_methods.contains(name))
        {
            return Err(build_authentication_error(&format!(
                "`require_auth` forbids the server's authentication method, `{method}`"
            )));
        }
        match message {
            Message::AuthenticationSasl(body) => {
                let (mechanism, channel_binding) =
                    match certificate.filter(|_| settings.requires_channel_binding) {
                        Some(certificate) => {
                            (sasl::SCRAM_SHA_256_PLUS, compute_channel_binding(certificate))
                        }
                        None => (sasl::SCRAM_SHA_256, ChannelBinding::unsupported()),
                    };
                if !body.mechanisms().any(|offered_mechanism| Ok(offered_mechanism == mechanism))? {
                    return Err(build_authentication_error(&format!(
                        "the server does not offer the SASL mechanism {mechanism}"
                    )));
                }
                run_scram_exchange(
                    stream,
                    mechanism,
                    ScramSha256::new(get_password()?, channel_binding),
                )
                .await?;
                is_channel_binding_satisfied |= certificate.is_some();
            }
            _ if !is_channel_binding_satisfied => {
                return Err(build_authentication_error(
                    "`channel_binding` is `require`, but the server does not offer channel binding",
                ));
            }
            Message::AuthenticationCleartextPassword => {
                frontend::password_message(get_password()?, &mut stream.output)?;
            }
            Message::AuthenticationMd5Password(body) => {
                let hash = md5_hash(settings.user.as_bytes(), get_password()?, body.salt());
                frontend::password_message(hash.as_bytes(), &mut stream.output)?;
            }
            Message::BackendKeyData(body) => cancel_key = (body.process_id(), body.secret_key()),
            Message::AuthenticationOk | Message::ParameterStatus(_) => {}
            Message::ReadyForQuery(_) => return Ok(cancel_key),
            _ => {
                return Err(build_authentication_error(
                    "the server requires an unsupported authentication method",
                ));
            }
        }
    }
}

async fn run_scram_exchange(
    stream: &mut MessageStream,
    mechanism: &str,
    mut scram: ScramSha256,
) -> Result<(), SessionError> {
    let build_scram_error = || {
        build_authentication_error(
            "the server sent an unexpected message during SCRAM authentication",
        )
    };
    frontend::sasl_initial_response(mechanism, scram.message(), &mut stream.output)?;
    let Message::AuthenticationSaslContinue(challenge) = stream.receive_message().await? else {
        return Err(build_scram_error());
    };
    scram.update(challenge.data())?;
    frontend::sasl_response(scram.message(), &mut stream.output)?;
    let Message::AuthenticationSaslFinal(proof) = stream.receive_message().await? else {
        return Err(build_scram_error());
    };
    Ok(scram.finish(proof.data())?)
}

/// Hashes `certificate` with its signature's hash algorithm, or with SHA-256 if that algorithm is
/// weaker (RFC 5929).
fn compute_channel_binding(certificate: &[u8]) -> ChannelBinding {
    let has_algorithm = |rsa: u8, ecdsa: u8| {
        let rsa = [6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, rsa];
        let ecdsa = [6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, ecdsa];
        [&rsa[..], &ecdsa].iter().any(|oid| memchr::memmem::find(certificate, oid).is_some())
    };
    let algorithm = match (has_algorithm(12, 3), has_algorithm(13, 4)) {
        (true, _) => &digest::SHA384,
        (_, true) => &digest::SHA512,
        _ => &digest::SHA256,
    };
    ChannelBinding::tls_server_end_point(digest::digest(algorithm, certificate).as_ref().to_vec())
}

fn build_authentication_error(reason: &str) -> SessionError {
    SessionError::Disconnected(reason.to_owned())
}
