//! Tests two replicas behind nginx, configured as documented in the manual.

use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, net::TcpStream, thread};

use rustls::{ClientConfig, ClientConnection, StreamOwned};

use crate::compiled::create_multi_user_server_command;
use crate::harness::{
    Server, call_as_user, find_free_address, start_multi_user_api, terminate_process,
};
use crate::support::{Project, get_repository_root, wait_until};
use crate::tls::{CertificateAuthority, create_crypto_provider};
use crate::wire::Connection;

const HOST_NAME: &str = "mcp.example.com";

struct Nginx(Child);

impl Nginx {
    /// Starts nginx with the manual's configuration, replacing only addresses and paths.
    fn start(directory: &Project, address: &str, replicas: [&str; 2]) -> Self {
        let manual_page = fs::read_to_string(get_repository_root().join("docs/remote.md")).unwrap();
        let site_config =
            manual_page.split("```nginx").nth(1).unwrap().split("```").next().unwrap();
        let site_config = (site_config
            .replace("10.0.0.1:8080", replicas[0])
            .replace("10.0.0.2:8080", replicas[1]))
        .replace("listen 443", &format!("listen {address}"))
        .replace("/etc/nginx", directory.root().to_str().unwrap());
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|temp_path_kind| format!("{temp_path_kind}_temp_path {temp_path_kind};"));
        let main_config = "daemon off; pid nginx.pid; events { worker_connections 1024; }";
        directory.write(
            "nginx.conf",
            format!("{main_config} http {{ access_log off; {} {site_config} }}", paths.concat()),
        );
        let mut command = Command::new("nginx");
        command.arg("-p").arg(directory.root()).args(["-c", "nginx.conf", "-e", "error.log"]);
        let nginx = Self(command.spawn().unwrap());
        wait_until("nginx to listen", || TcpStream::connect(address).ok());
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        terminate_process(&self.0);
        let _ = self.0.wait();
    }
}

/// Sets the stop flag on drop, so that the callers' loops end even if the test panics.
struct StopGuard<'a>(&'a AtomicBool);

impl Drop for StopGuard<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
#[ignore = "requires nginx"]
fn replica_shutdown_fails_no_call_and_keeps_credentials_isolated() {
    let api = start_multi_user_api();
    let env = [("API_URL", &*api.url), ("SECRET", "mcp-token")];
    let [mut stopped_replica, surviving_replica] =
        [(); 2].map(|()| Server::start(create_multi_user_server_command(), "127.0.0.1:0", &env));
    let (directory, address, certificate_authority) =
        (Project::empty(), find_free_address(), CertificateAuthority::new("ours"));
    let (certificate, key) = certificate_authority.issue_certificate(HOST_NAME);
    directory.write("mcp.crt", certificate.pem());
    directory.write("mcp.key", key.serialize_pem());
    let _nginx =
        Nginx::start(&directory, &address, [&stopped_replica.address, &surviving_replica.address]);

    let config = ClientConfig::builder_with_provider(create_crypto_provider())
        .with_safe_default_protocol_versions()
        .unwrap();
    let config = Arc::new(
        config
            .with_root_certificates(certificate_authority.build_root_store())
            .with_no_client_auth(),
    );
    let stop_signal = AtomicBool::new(false);
    let call_in_loop = |caller| {
        let tls_connection =
            ClientConnection::new(config.clone(), HOST_NAME.try_into().unwrap()).unwrap();
        let mut connection = Connection::open_with_layer(&address, |socket| {
            StreamOwned::new(tls_connection, socket)
        });
        // nginx closes a connection after 1,000 requests.
        let iterations = (0..999).take_while(|_| !stop_signal.load(SeqCst));
        iterations
            .map(|iteration| {
                call_as_user(&mut connection, caller, iteration, |call| {
                    call.header("host", HOST_NAME).bearer("mcp-token")
                })
            })
            .count()
    };
    let count_successes =
        |replica: &Server| replica.read_log().matches(r#""outcome":"ok""#).count();
    let call_count: usize = thread::scope(|scope| {
        let stop_guard = StopGuard(&stop_signal);
        let caller_threads: Vec<_> =
            (0..64).map(|caller| scope.spawn(move || call_in_loop(caller))).collect();
        wait_until("both replicas to serve over 500 calls", || {
            (count_successes(&stopped_replica).min(count_successes(&surviving_replica)) > 500)
                .then_some(())
        });
        stopped_replica.terminate();
        stopped_replica.assert_clean_exit();
        let initial_count = count_successes(&surviving_replica);
        wait_until("failover to the remaining replica", || {
            (count_successes(&surviving_replica) > initial_count + 500).then_some(())
        });
        drop(stop_guard);
        caller_threads.into_iter().map(|caller| caller.join().unwrap()).sum()
    });
    assert_eq!(
        api.get_requests().len(),
        call_count,
        "expected exactly 1 upstream request per call"
    );
    wait_until("every call to be logged", || {
        (count_successes(&stopped_replica) + count_successes(&surviving_replica) == call_count)
            .then_some(())
    });
}
