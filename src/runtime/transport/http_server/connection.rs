//! Accepts connections, closes those that stall, and drains them when the server stops.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::StreamExt;
use http::header::{CONNECTION, HeaderValue};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use super::Router;
use crate::runtime::{lock_mutex, log, wait_for_shutdown_signal};

const MAX_CONNECTIONS: usize = 10_000;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Interval between timeout checks of a connection. Polling is cheaper than per-request timers.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// Exceeds the idle timeouts of load balancers, so that the load balancer closes the connection
/// first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(620);
/// The idle timeout during shutdown. Nonzero because a proxy may be writing a request to a recently
/// used connection, and would not retry the request.
const DRAIN_IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);

const TIMEOUT_RESPONSE: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
const OVERLOADED_RESPONSE: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

pub fn bind_listener(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows, `SO_REUSEADDR` would let another process bind the same port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
}

/// Serves connections until `shutdown_signal`, and then until in-flight calls complete or a second
/// signal is received.
pub async fn serve_connections(
    listener: TcpListener,
    router: Arc<Router>,
    shutdown_signal: impl Future<Output = ()>,
) {
    let connections = TaskTracker::new();
    let spawn_connection = |stream| {
        if connections.len() < MAX_CONNECTIONS {
            connections.spawn(handle_connection(stream, router.clone()));
        } else {
            tokio::spawn(close_connection(stream, OVERLOADED_RESPONSE));
        }
    };
    let mut shutdown_signal = pin!(shutdown_signal);
    loop {
        tokio::select! {
            () = &mut shutdown_signal => break,
            accept_result = listener.accept() => match accept_result {
                Ok((stream, _)) => spawn_connection(stream),
                // The usual cause is file descriptor exhaustion, which ends as connections close.
                Err(error) => {
                    log::write_event("warn", &format!("cannot accept a connection: {error}"));
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    let second_signal = wait_for_shutdown_signal();
    close_listener(listener).into_iter().for_each(spawn_connection);
    router.drain_token.cancel();
    log::write_event("info", "shutting down after in-flight calls complete");
    connections.close();
    tokio::select! {
        () = connections.wait() => {}
        () = second_signal => {}
        () = sleep(get_max_call_timeout(&router) + Duration::from_secs(5)) => {
            log::write_event("warn", "shutdown timed out with requests in flight");
        }
    }
}

/// Closes the listener and returns the connections in its accept backlog.
fn close_listener(listener: TcpListener) -> Vec<TcpStream> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let backlog: Vec<_> = listener.incoming().map_while(Result::ok).collect();
    drop(listener);
    let convert_stream = |stream: std::net::TcpStream| {
        stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)).ok()
    };
    backlog.into_iter().filter_map(convert_stream).collect()
}

fn get_max_call_timeout(router: &Router) -> Duration {
    let server = router.reloadable_server.current_state();
    let limits = server.iter_tools().map(|tool| server.resolve_limits(&tool.pipeline).timeout());
    limits.fold(server.manifest.limits.timeout(), Duration::max)
}

async fn handle_connection(stream: TcpStream, router: Arc<Router>) {
    let (Ok(local_address), Ok(peer_address), Ok(())) =
        (stream.local_addr(), stream.peer_addr(), stream.set_nodelay(true))
    else {
        return;
    };
    let activity = Arc::new(Mutex::new(ConnectionActivity {
        head_duration: Some(Duration::ZERO),
        ..ConnectionActivity::default()
    }));
    let service = service_fn(|request| {
        let (router, busy_guard) = (&router, BusyGuard::new(activity.clone()));
        Box::pin(async move {
            let mut response = router
                .handle_request(request, local_address.ip(), peer_address.ip().to_canonical())
                .await;
            if router.drain_token.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            let response = response.map(|body| {
                body.map_events(|events| events.inspect(move |_| busy_guard.keep_alive()))
            });
            Ok::<_, !>(response)
        })
    });
    let socket = TokioIo::new(MonitoredStream { stream, activity: activity.clone() });
    let mut connection =
        http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).serve_connection(socket, service);
    let watchdog = async {
        loop {
            sleep(POLL_INTERVAL).await;
            if let Some(final_response) =
                lock_mutex(&activity).check_timeouts(router.drain_token.is_cancelled())
            {
                return final_response;
            }
        }
    };
    let final_response = tokio::select! {
        biased;
        _ = &mut connection => Some(&[][..]),
        final_response = watchdog => Some(final_response).filter(|bytes| !bytes.is_empty()),
    };
    let stream = connection.into_parts().io.into_inner().stream;
    if let Some(final_response) = final_response {
        close_connection(stream, final_response).await;
    }
}

/// Writes `final_response` and drains input before closing, since unread input causes a TCP reset
/// that would discard the response.
async fn close_connection(mut stream: TcpStream, final_response: &[u8]) {
    let close_future = async {
        stream.write_all(final_response).await?;
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER_TIMEOUT, close_future).await;
}

#[derive(Default)]
struct ConnectionActivity {
    /// Whether a request is in progress.
    is_busy: bool,
    /// Whether the socket's send buffer is full.
    is_write_blocked: bool,
    /// Time since the current request head started to arrive.
    head_duration: Option<Duration>,
    /// Time since the last write.
    idle_duration: Duration,
}

impl ConnectionActivity {
    /// Advances the timers. On a timeout, returns the bytes to send before closing.
    fn check_timeouts(&mut self, is_draining: bool) -> Option<&'static [u8]> {
        self.idle_duration += POLL_INTERVAL;
        self.head_duration = self.head_duration.map(|head_duration| head_duration + POLL_INTERVAL);
        let timeout_duration = match self.head_duration {
            _ if self.is_write_blocked => WRITE_TIMEOUT,
            _ if self.is_busy => return None,
            Some(head_duration) if head_duration > HEAD_TIMEOUT => return Some(TIMEOUT_RESPONSE),
            Some(head_duration) if head_duration <= DRAIN_IDLE_TIMEOUT || !is_draining => {
                return None;
            }
            _ if is_draining => DRAIN_IDLE_TIMEOUT,
            _ => IDLE_TIMEOUT,
        };
        (self.idle_duration > timeout_duration).then_some(&[])
    }
}

/// Marks a connection as busy until its response is complete or its stream has ended.
struct BusyGuard(Arc<Mutex<ConnectionActivity>>);

impl BusyGuard {
    fn new(activity: Arc<Mutex<ConnectionActivity>>) -> Self {
        *lock_mutex(&activity) =
            ConnectionActivity { is_busy: true, ..ConnectionActivity::default() };
        Self(activity)
    }

    /// A no-op that makes a `move` closure capture the guard.
    fn keep_alive(&self) {}
}

impl Drop for BusyGuard {
    fn drop(&mut self) {
        let mut activity = lock_mutex(&self.0);
        (activity.is_busy, activity.idle_duration) = (false, Duration::ZERO);
    }
}

/// A socket that records its reads and writes in `activity`.
struct MonitoredStream {
    stream: TcpStream,
    activity: Arc<Mutex<ConnectionActivity>>,
}

impl AsyncRead for MonitoredStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read_result = Pin::new(&mut self.stream).poll_read(context, buffer);
        if read_result.is_ready() {
            let mut activity = lock_mutex(&self.activity);
            if !activity.is_busy {
                activity.head_duration.get_or_insert_default();
            }
        }
        read_result
    }
}

impl AsyncWrite for MonitoredStream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write_result = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        let mut activity = lock_mutex(&self.activity);
        if write_result.is_ready() || !activity.is_write_blocked {
            activity.idle_duration = Duration::ZERO;
        }
        activity.is_write_blocked = write_result.is_pending();
        write_result
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
