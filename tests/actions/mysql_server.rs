//! One MariaDB and one MySQL server on loopback ports, which all tests use sequentially.

use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::cluster::find_free_port;
use crate::support::{CommandOutput, Project, wait_until};

pub const PASSWORD: &str = "p@ss/w0rd#1-of-mysql";
const ENCODED_PASSWORD: &str = "p%40ss%2Fw0rd%231-of-mysql";
/// Kills the server when stdin closes, because a `static` is never dropped.
const SUPERVISOR_SCRIPT: &str = r#""$@" >>server.log 2>&1 & read -r _; kill -9 $!; wait"#;

static SERVERS: LazyLock<[Mutex<MysqlServer>; 2]> =
    LazyLock::new(|| [true, false].map(|is_mariadb| Mutex::new(MysqlServer::create(is_mariadb))));

pub struct MysqlServer {
    pub is_mariadb: bool,
    pub directory: Project,
    port: u16,
    supervisor: Option<Child>,
}

/// Runs `check_server` on each server, with a new database `shop` initialized by `schema`.
pub fn for_each_server(schema: &str, mut check_server: impl FnMut(&mut MysqlServer)) {
    for server in &*SERVERS {
        let mut server = server.lock().unwrap_or_else(PoisonError::into_inner);
        println!("MariaDB: {}", server.is_mariadb);
        server.run_sql(&format!(
            "SET GLOBAL sql_mode = DEFAULT; DROP DATABASE shop; CREATE DATABASE shop CHARSET utf8mb4; USE shop; {schema}"
        ));
        check_server(&mut server);
    }
}

impl MysqlServer {
    fn create(is_mariadb: bool) -> Self {
        let directory = Project::named(if is_mariadb { "mariadb-server" } else { "mysql-server" });
        let mut server = Self { is_mariadb, directory, port: find_free_port(), supervisor: None };
        let (program, flag) = if is_mariadb {
            ("mariadb-install-db", "--auth-root-authentication-method=normal")
        } else {
            ("mysqld", "--initialize-insecure")
        };
        let mut command = Command::new(program);
        command.args(server.build_common_flags()).arg(flag);
        CommandOutput::from_command(command.args(is_mariadb.then_some("--skip-test-db")))
            .assert_exit_code(0);
        let certified_key = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        server.directory.write("server.pem", certified_key.cert.pem());
        server.directory.write("server.key", certified_key.signing_key.serialize_pem());
        server.start();
        let output = server.run_client(&format!(
            "CREATE DATABASE shop; CREATE USER admin IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON *.* TO admin"
        ));
        output.assert_exit_code(0);
        server
    }

    fn build_common_flags(&self) -> Vec<String> {
        let log_size_option = if self.is_mariadb { "log-file-size" } else { "redo-log-capacity" };
        let mut flags = vec![
            "--no-defaults".to_owned(),
            format!("--datadir={}", self.directory.resolve_path("data").display()),
            format!("--innodb-{log_size_option}=8M"),
        ];
        flags.extend(rustix::process::geteuid().is_root().then(|| "--user=root".to_owned()));
        flags
    }

    /// Starts the server. TLS is enabled only for MySQL, so that both results of TLS negotiation
    /// are tested.
    pub fn start(&mut self) {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            SUPERVISOR_SCRIPT,
            "sh",
            if self.is_mariadb { "mariadbd" } else { "mysqld" },
        ]);
        command.args(self.build_common_flags()).arg(format!("--port={}", self.port));
        command.args(["--bind-address=127.0.0.1", "--socket=server.sock", "--local-infile=1"]);
        command.args(["--secure-file-priv=", "--skip-log-bin", "--performance-schema=0"]);
        if self.is_mariadb {
            command.arg("--skip-ssl");
        } else {
            command.args(["--mysqlx=0", "--ssl-cert=../server.pem", "--ssl-key=../server.key"]);
        }
        command.current_dir(self.directory.root()).stdin(Stdio::piped());
        self.supervisor =
            Some(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("the MySQL server to listen", || {
            std::net::TcpStream::connect(("127.0.0.1", self.port)).ok()
        });
        self.run_client("SELECT 1").assert_exit_code(0);
    }

    pub fn kill(&mut self) {
        // `Child::wait` closes stdin before it blocks.
        self.supervisor.take().unwrap().wait().unwrap();
    }

    fn run_client(&self, sql: &str) -> CommandOutput {
        let mut command = Command::new("mariadb");
        command.args(["--no-defaults", "--skip-ssl", "--default-character-set=utf8mb4", "-NB"]);
        command.args(["-uroot", "-h127.0.0.1", &format!("-P{}", self.port), "-e", sql]);
        CommandOutput::from_command(&mut command)
    }

    /// Runs `sql` through MariaDB's command-line client.
    pub fn run_sql(&self, sql: &str) -> String {
        self.run_client(&format!("USE shop; {sql}")).assert_exit_code(0).stdout.trim().to_owned()
    }

    pub fn format_url(&self, user: &str, query: &str) -> String {
        format!("mysql://{user}:{ENCODED_PASSWORD}@127.0.0.1:{}/shop?{query}", self.port)
    }
}
