//! A temporary PostgreSQL server and PgBouncer, on loopback ports.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::{
    fs,
    net::TcpListener,
    process::{Child, Command},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::{CommandOutput, Project, wait_until};

pub const PASSWORD: &str = "p@ss/w0rd#1";
const HBA_RULES: &str = "local all all trust
    hostssl all by_certificate 127.0.0.1/32 cert
    host all by_md5 127.0.0.1/32 md5
    host all by_password 127.0.0.1/32 password
    host all all 127.0.0.1/32 scram-sha-256
";

pub struct Cluster {
    pub directory: Project,
    pub port: u16,
    /// The user id that runs the server, because PostgreSQL cannot run as root.
    owner_uid: Option<u32>,
}

impl Cluster {
    pub fn start() -> Self {
        let directory = Project::empty();
        let is_root = directory.root().metadata().unwrap().uid() == 0;
        let get_uid = || {
            CommandOutput::from_command(Command::new("id").args(["-u", "postgres"]))
                .assert_exit_code(0)
                .stdout
        };
        let owner_uid = is_root.then(|| get_uid().trim().parse().unwrap());
        let port = find_free_port();
        let cluster = Self { directory, port, owner_uid };
        chown(cluster.directory.root(), owner_uid, None).unwrap();
        cluster
            .run_program(
                "initdb",
                &["-D", "data", "-U", "admin", "-E", "UTF8", "--no-locale", "--no-sync"],
            )
            .assert_exit_code(0);
        cluster.write_file("data/pg_hba.conf", HBA_RULES);
        cluster.write_certificates();
        cluster.restart(true);
        cluster.run_psql(&format!("ALTER ROLE admin PASSWORD '{PASSWORD}'"));
        cluster
    }

    /// Writes `ca.pem`, a certificate for 127.0.0.1, and `client.pem` with its key.
    fn write_certificates(&self) {
        let build_params = |name: &str, addresses: &[&str]| {
            let addresses = Vec::from_iter(addresses.iter().map(ToString::to_string));
            let mut params = CertificateParams::new(addresses).unwrap();
            params.distinguished_name.push(DnType::CommonName, name);
            params
        };
        let mut ca_params = build_params("authority", &[]);
        ca_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
        let ca_issuer = CertifiedIssuer::self_signed(ca_params, key).unwrap();
        self.write_file("ca.pem", &ca_issuer.pem());
        for (file, params) in [
            ("server.pem", build_params("server", &["127.0.0.1"])),
            ("client.pem", build_params("by_certificate", &[])),
        ] {
            let key = KeyPair::generate().unwrap();
            self.write_file(
                file,
                &(params.signed_by(&key, &ca_issuer).unwrap().pem() + &key.serialize_pem()),
            );
        }
    }

    fn write_file(&self, file: &str, text: &str) {
        self.directory.write(file, text);
        fs::set_permissions(self.directory.resolve_path(file), fs::Permissions::from_mode(0o600))
            .unwrap();
        chown(self.directory.resolve_path(file), self.owner_uid, None).unwrap();
    }

    fn run_program(&self, program: &str, arguments: &[&str]) -> CommandOutput {
        CommandOutput::from_command(&mut self.build_command(program, arguments))
    }

    fn build_command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        if let Some(owner_uid) = self.owner_uid {
            command.uid(owner_uid);
        }
        command.args(arguments).current_dir(self.directory.root());
        command
    }

    /// Issues a root, an intermediate and a server certificate, as in PostgreSQL's manual, and
    /// installs the server certificate.
    pub fn install_common_name_certificate(&self) {
        self.write_file("ca.cnf", "basicConstraints=critical,CA:true");
        let self_signed_flags =
            "req -new -x509 -nodes -subj /CN=root -keyout root.key -out root.crt";
        let request = "req -new -nodes -subj";
        let signing_arguments = "x509 -req -days 2 -set_serial 1 -in";
        for arguments in [
            self_signed_flags.to_owned(),
            format!("{request} /CN=middle -keyout middle.key -out middle.csr"),
            format!(
                "{signing_arguments} middle.csr -CA root.crt -CAkey root.key -extfile ca.cnf -out middle.crt"
            ),
            format!("{request} /CN=localhost -keyout leaf.key -out leaf.csr"),
            format!("{signing_arguments} leaf.csr -CA middle.crt -CAkey middle.key -out leaf.crt"),
        ] {
            self.run_program("openssl", &Vec::from_iter(arguments.split(' '))).assert_exit_code(0);
        }
        let pem_contents =
            ["leaf.crt", "middle.crt", "leaf.key"].map(|file| self.directory.read(file));
        self.write_file("server.pem", &pem_contents.concat());
        self.restart(true);
    }

    /// Starts PgBouncer in transaction mode, with one server connection for all clients.
    pub fn start_pooler(&self) -> Pooler {
        let (root, port) = (self.directory.root().display(), find_free_port());
        let configuration = format!(
            "[databases]\npostgres = host={root} port={} user=admin\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = 1\n",
            self.port
        );
        self.write_file("pgbouncer.ini", &configuration);
        let process = self.build_command("pgbouncer", &["-q", "pgbouncer.ini"]).spawn().unwrap();
        let pooler = Pooler { process, url: format!("postgres://admin@127.0.0.1:{port}/postgres") };
        wait_until("PgBouncer to listen", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).ok()
        });
        pooler
    }

    pub fn stop(&self) {
        self.run_program("pg_ctl", &["-D", "data", "-m", "immediate", "stop"]);
    }

    pub fn restart(&self, is_tls_enabled: bool) {
        let (root, port) = (self.directory.root().display(), self.port);
        let settings = format!(
            "port={port}\nlisten_addresses='127.0.0.1'\nunix_socket_directories='{root}'\nfsync=off\n\
             timezone='UTC'\ndatestyle='German'\nssl={is_tls_enabled}\nssl_ca_file='../ca.pem'\n\
             ssl_cert_file='../server.pem'\nssl_key_file='../server.pem'\n"
        );
        self.write_file("data/postgresql.auto.conf", &settings);
        self.run_program("pg_ctl", &["-D", "data", "-m", "fast", "stop"]);
        self.run_program("pg_ctl", &["-D", "data", "-l", "log", "start"]).assert_exit_code(0);
    }

    /// Runs `sql` through `psql`.
    pub fn run_psql(&self, sql: &str) -> String {
        let (host, port) = (self.directory.root().to_str().unwrap(), self.port.to_string());
        let arguments = ["-XAt", "-h", host, "-p", &port, "-U", "admin", "-c", sql, "postgres"];
        self.run_program("psql", &arguments).assert_exit_code(0).stdout.trim().to_owned()
    }

    pub fn format_url(&self, user: &str, query: &str) -> String {
        format!("postgres://{user}:{PASSWORD}@127.0.0.1:{}/postgres?{query}", self.port)
    }
}

pub fn find_free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Pooler {
    process: Child,
    pub url: String,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop();
    }
}
