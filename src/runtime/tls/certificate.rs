//! Parses the X.509 certificates that rustls rejects, such as the version 1 certificates that the
//! `openssl x509 -req` command in PostgreSQL's manual generates.

use jiff::{civil::DateTime, tz::TimeZone};
use rustls::CertificateError;
use rustls::pki_types::{ServerName, SignatureVerificationAlgorithm, UnixTime};
use yasna::{ASN1Error, ASN1ErrorKind, ASN1Result, BERReader, BERReaderSeq, Tag, tags};

const COMMON_NAME_OID: &[u64] = &[2, 5, 4, 3];
const SERVER_AUTH_OID: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 1];
/// The `keyCertSign` bit in the first byte of `keyUsage`.
const KEY_CERT_SIGN_BIT: u8 = 0x04;

#[derive(Default)]
pub struct Certificate {
    signed_data: Vec<u8>,
    signature_algorithm: Vec<u8>,
    signature: Vec<u8>,
    issuer: Vec<u8>,
    subject: Vec<u8>,
    /// The bounds of the validity period, in seconds since the Unix epoch.
    not_before: i64,
    not_after: i64,
    key_algorithm: Vec<u8>,
    public_key: Vec<u8>,
    is_version_1: bool,
    is_ca: bool,
    max_path_length: Option<u64>,
    forbids_certificate_signing: bool,
    pub has_alternative_names: bool,
    /// Whether an extension forbids server authentication, or is a constraint that is not checked.
    pub is_restricted: bool,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, CertificateError> {
        let mut certificate = Self::default();
        yasna::parse_der(der, |reader| {
            reader.read_sequence(|fields| {
                certificate.signed_data = fields.next().read_der()?;
                certificate.signature_algorithm = read_contents(fields.next())?;
                certificate.signature = fields.next().read_bitvec_bytes()?.0;
                yasna::parse_der(&certificate.signed_data.clone(), |reader| {
                    reader.read_sequence(|fields| certificate.read_signed_fields(fields))
                })
            })
        })
        .map_err(|_| CertificateError::BadEncoding)?;
        Ok(certificate)
    }

    /// Reads a `TBSCertificate` (RFC 5280, section 4.1).
    fn read_signed_fields(&mut self, fields: &mut BERReaderSeq<'_, '_>) -> ASN1Result<()> {
        let version = fields
            .read_optional(|field| field.read_tagged(Tag::context(0), |reader| reader.read_u8()))?;
        self.is_version_1 = version.is_none();
        let (_serial_number, _algorithm) = (fields.next().read_der()?, fields.next().read_der()?);
        self.issuer = fields.next().read_der()?;
        (self.not_before, self.not_after) = fields
            .next()
            .read_sequence(|times| Ok((read_time(times.next())?, read_time(times.next())?)))?;
        self.subject = fields.next().read_der()?;
        (self.key_algorithm, self.public_key) = fields.next().read_sequence(|key| {
            Ok((read_contents(key.next())?, key.next().read_bitvec_bytes()?.0))
        })?;
        fields.read_optional(|field| {
            field.read_tagged(Tag::context(3), |extensions| {
                extensions.read_sequence_of(|extension| {
                    extension.read_sequence(|fields| self.read_extension(fields))
                })
            })
        })?;
        Ok(())
    }

    fn read_extension(&mut self, fields: &mut BERReaderSeq<'_, '_>) -> ASN1Result<()> {
        let oid = fields.next().read_oid()?;
        let is_critical = fields.read_optional(|field| field.read_bool())? == Some(true);
        let value = fields.next().read_bytes()?;
        match oid.components()[..] {
            // keyUsage
            [2, 5, 29, 15] => {
                let (bits, _) = yasna::parse_ber(&value, |reader| reader.read_bitvec_bytes())?;
                self.forbids_certificate_signing =
                    bits.first().is_none_or(|byte| byte & KEY_CERT_SIGN_BIT == 0);
            }
            // subjectAltName
            [2, 5, 29, 17] => self.has_alternative_names = true,
            // basicConstraints
            [2, 5, 29, 19] => yasna::parse_der(&value, |reader| {
                reader.read_sequence(|fields| {
                    self.is_ca = fields.read_optional(|field| field.read_bool())? == Some(true);
                    self.max_path_length = fields.read_optional(|field| field.read_u64())?;
                    Ok(())
                })
            })?,
            // nameConstraints
            [2, 5, 29, 30] => self.is_restricted = true,
            // extKeyUsage
            [2, 5, 29, 37] => {
                let purposes = yasna::parse_der(&value, |reader| {
                    reader.collect_sequence_of(|purpose| purpose.read_oid())
                })?;
                self.is_restricted |=
                    purposes.iter().all(|purpose| purpose.components() != SERVER_AUTH_OID);
            }
            _ => self.is_restricted |= is_critical,
        }
        Ok(())
    }

    pub fn is_self_issued(&self) -> bool {
        self.issuer == self.subject
    }

    /// Returns whether the certificate is version 1, which may sign other certificates only as a
    /// trust anchor.
    pub fn is_version_1(&self) -> bool {
        self.is_version_1
    }

    /// Returns whether the certificate is a CA whose path length allows `intermediate_count` CAs.
    pub fn is_ca_for_depth(&self, intermediate_count: usize) -> bool {
        self.is_ca
            && !self.forbids_certificate_signing
            && self
                .max_path_length
                .is_none_or(|max_path_length| intermediate_count as u64 <= max_path_length)
    }

    pub fn is_issuer_of(
        &self,
        child: &Self,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        self.subject == child.issuer
            && algorithms.iter().any(|algorithm| {
                *algorithm.signature_alg_id() == *child.signature_algorithm
                    && self.is_signer_of(&child.signed_data, &child.signature, *algorithm)
            })
    }

    pub fn is_signer_of(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithm: &dyn SignatureVerificationAlgorithm,
    ) -> bool {
        *algorithm.public_key_alg_id() == *self.key_algorithm
            && algorithm.verify_signature(&self.public_key, message, signature).is_ok()
    }

    pub fn check_validity(&self, now: UnixTime) -> Result<(), CertificateError> {
        match now.as_secs().cast_signed() {
            now if now < self.not_before => Err(CertificateError::NotValidYet),
            now if now > self.not_after => Err(CertificateError::Expired),
            _ => Ok(()),
        }
    }

    /// Matches `server_name` as libpq does: ignoring case, with `*` for one leading label.
    pub fn check_common_name(&self, server_name: &ServerName<'_>) -> Result<(), CertificateError> {
        let host = server_name.to_str();
        let parent_domain = host.split_once('.').map(|(_, domain)| domain);
        let common_name = self.find_common_name();
        let is_match = common_name.as_deref().is_some_and(|name| match name.strip_prefix("*.") {
            Some(domain) if matches!(server_name, ServerName::DnsName(_)) => {
                parent_domain.is_some_and(|parent| parent.eq_ignore_ascii_case(domain))
            }
            _ => name.eq_ignore_ascii_case(&host),
        });
        is_match.then_some(()).ok_or_else(|| CertificateError::NotValidForNameContext {
            expected: server_name.to_owned(),
            presented: Vec::from_iter(common_name),
        })
    }

    fn find_common_name(&self) -> Option<String> {
        let attributes = yasna::parse_ber(&self.subject, |reader| {
            reader.collect_sequence_of(|names| {
                names.collect_set_of(|attribute| {
                    attribute.read_sequence(|fields| {
                        Ok((fields.next().read_oid()?, read_contents(fields.next())?))
                    })
                })
            })
        });
        let mut attributes = attributes.ok()?.into_iter().flatten();
        String::from_utf8(attributes.find(|(oid, _)| oid.components() == COMMON_NAME_OID)?.1).ok()
    }
}

/// Returns a value's bytes without its tag and length.
fn read_contents(reader: BERReader<'_, '_>) -> ASN1Result<Vec<u8>> {
    Ok(reader.read_tagged_der()?.value().to_vec())
}

fn read_time(reader: BERReader<'_, '_>) -> ASN1Result<i64> {
    let time = reader.read_tagged_der()?;
    // In a UTCTime, the years 50 to 99 are in the 20th century.
    let century: &[u8] = match time.value() {
        _ if time.tag() != tags::TAG_UTCTIME => b"",
        [b'5'..=b'9', ..] => b"19",
        _ => b"20",
    };
    let datetime = DateTime::strptime("%Y%m%d%H%M%SZ", [century, time.value()].concat())
        .map_err(|_| ASN1Error::new(ASN1ErrorKind::Invalid))?;
    // 9999-12-31, which means no expiry, exceeds the range of a timestamp.
    Ok(TimeZone::UTC.to_timestamp(datetime).map_or(i64::MAX, |time| time.as_second()))
}
