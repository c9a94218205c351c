//! Opens stdin and stdout on the event loop where possible, since tokio's own handles use a thread.

use tokio::io::{AsyncRead, AsyncWrite};

pub type BoxedReader = Box<dyn AsyncRead + Send + Unpin>;
pub type BoxedWriter = Box<dyn AsyncWrite + Send + Unpin>;

pub fn open_streams() -> (BoxedReader, BoxedWriter) {
    // Node.js uses Unix sockets for a child process's stdio, and rmcp handles only pipes.
    #[cfg(unix)]
    if let Some(input) = find_socket(&std::io::stdin())
        && let Some(output) = find_socket(&std::io::stdout())
        && let (Ok(input), Ok(output)) = (register_socket(input), register_socket(output))
    {
        return (Box::new(input), Box::new(output));
    }
    let (input, output) = rmcp::transport::io::stdio_pipes();
    (Box::new(input), Box::new(output))
}

#[cfg(unix)]
fn find_socket(stream: &impl std::os::fd::AsFd) -> Option<std::os::unix::net::UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(stream.as_fd().try_clone_to_owned().ok()?);
    socket.local_addr().is_ok().then_some(socket)
}

#[cfg(unix)]
fn register_socket(
    socket: std::os::unix::net::UnixStream,
) -> std::io::Result<tokio::net::UnixStream> {
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket)
}
