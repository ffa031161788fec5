//! The certificate authority of one run, and the files that make a program trust it.
//!
//! Its key is held in memory alone, so nothing can be signed with it once the run is over.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use crate::upstream::Environment;

/// A client that reads one of these trusts that file in place of its usual roots.
const REPLACING: &[&str] = &[
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "HTTPLIB2_CA_CERTS",
];
/// A client that reads one of these trusts that file as well.
const ADDING: &[&str] = &["NODE_EXTRA_CA_CERTS", "DENO_CERT"];

pub(super) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// By host.
    acceptors: Mutex<HashMap<String, TlsAcceptor>>,
}

/// Files of certificates, each with the authority's first. They go when this is dropped.
pub(super) struct Bundles {
    pub authority: Arc<Authority>,
    folder: TempDir,
    written: Mutex<HashMap<Roots, String>>,
}

/// What a bundle holds beside the authority.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Roots {
    None,
    System,
    /// The file or folder that the variable named before.
    At(String),
}

impl Authority {
    fn new() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        // A program under two runs at once has both authorities, and finds each by its name.
        let name = format!("evalharness run {:08x}", fastrand::u32(..));
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Self { issuer, acceptors: Mutex::default() })
    }

    /// Answers a TLS handshake as `host`.
    pub fn acceptor(&self, host: &str) -> io::Result<TlsAcceptor> {
        let mut acceptors = self.acceptors.lock().expect("signing does not panic");
        if let Some(known) = acceptors.get(host) {
            return Ok(known.clone());
        }
        let (certificate, key) = self.certify(host).map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(vec![certificate], key.into()))
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(acceptors.entry(host.into()).or_insert(Arc::new(config).into()).clone())
    }

    /// Python's strict checks ask for the key usages and both key identifiers.
    fn certify(
        &self,
        host: &str,
    ) -> Result<(CertificateDer<'static>, PrivatePkcs8KeyDer<'static>), rcgen::Error> {
        let mut params = CertificateParams::new([host.trim_matches(['[', ']']).to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, "evalharness proxy");
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, &self.issuer)?.into(), key.serialize_der().into()))
    }
}

impl Bundles {
    pub fn new() -> io::Result<Self> {
        let authority = Arc::new(Authority::new().map_err(io::Error::other)?);
        let folder = tempfile::Builder::new().prefix("evalharness-ca-").tempdir()?;
        Ok(Self { authority, folder, written: Mutex::default() })
    }

    /// The variables that add the authority to what a program trusts. The system's roots are slow to
    /// load, here and in each program, so they are left out unless it `goes_out`.
    pub fn variables(&self, environment: &Environment, goes_out: bool) -> io::Result<Vec<(String, String)>> {
        let variable = |name: &&str| {
            let roots = match environment.get(name) {
                Some(path) => Roots::At(path.into()),
                None if goes_out && REPLACING.contains(name) => Roots::System,
                None => Roots::None,
            };
            Ok(((*name).to_owned(), self.bundle(roots)?))
        };
        REPLACING.iter().chain(ADDING).map(variable).collect()
    }

    fn bundle(&self, roots: Roots) -> io::Result<String> {
        let mut written = self.written.lock().expect("writing does not panic");
        if let Some(path) = written.get(&roots) {
            return Ok(path.clone());
        }
        let others = match &roots {
            Roots::None => Vec::new(),
            Roots::System => load_native_certs().certs,
            Roots::At(path) => match Path::new(path) {
                folder if folder.is_dir() => load_certs_from_paths(None, Some(folder)).certs,
                file => load_certs_from_paths(Some(file), None).certs,
            },
        };
        let path = self.folder.path().join(format!("roots-{}.pem", written.len()));
        let all = [self.authority.issuer.der()].into_iter().chain(&others);
        std::fs::write(&path, all.map(pem).collect::<String>())?;
        Ok(written.entry(roots).or_insert(path.display().to_string()).clone())
    }
}

fn pem(certificate: &CertificateDer<'_>) -> String {
    let lines: String = certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}
