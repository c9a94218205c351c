//! Writes messages to stdout in order, one per line.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rmcp::model::ServerJsonRpcMessage;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;

use super::streams::BoxedWriter;
use crate::runtime::protocol::RawJsonSlot;
use crate::runtime::{lock_mutex, log};

/// Input is not read while the number of unwritten messages exceeds this limit, which bounds memory
/// if the client stops reading.
const MAX_UNWRITTEN_MESSAGES: usize = 256;

#[derive(Clone)]
pub struct OutputQueue {
    sender: mpsc::UnboundedSender<Vec<u8>>,
    queue_state: Arc<QueueState>,
}

#[derive(Default)]
struct QueueState {
    message_count: AtomicUsize,
    /// Notified when `message_count` decreases to `MAX_UNWRITTEN_MESSAGES`.
    capacity_notifier: Notify,
}

impl OutputQueue {
    /// Spawns the writer task, which ends when every clone of the output is dropped or the client
    /// disconnects.
    pub fn spawn(mut writer: BoxedWriter) -> (Self, JoinHandle<io::Result<()>>) {
        let (sender, mut lines) = mpsc::unbounded_channel();
        let output = Self { sender, queue_state: Arc::default() };
        let queue_state = output.queue_state.clone();
        let write_future = async move {
            while let Some(line) = lines.recv().await {
                writer.write_all(&line).await?;
                writer.flush().await?;
                if queue_state.message_count.fetch_sub(1, Ordering::Relaxed)
                    == MAX_UNWRITTEN_MESSAGES + 1
                {
                    queue_state.capacity_notifier.notify_one();
                }
            }
            Ok(())
        };
        (output, tokio::spawn(write_future))
    }

    pub async fn wait_for_capacity(&self) {
        while self.queue_state.message_count.load(Ordering::Relaxed) > MAX_UNWRITTEN_MESSAGES {
            self.queue_state.capacity_notifier.notified().await;
        }
    }

    pub fn write_message(&self, message: &ServerJsonRpcMessage, destination: &ResponseDestination) {
        match (destination.raw_json.encode_message(message), &destination.batch) {
            (Ok(bytes), Some(batch)) => lock_mutex(&batch.responses).push(bytes),
            (Ok(bytes), None) => self.write_line(bytes),
            (Err(error), _) => {
                log::write_event("error", &format!("cannot encode a message: {error}"))
            }
        }
    }

    fn write_line(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        self.queue_state.message_count.fetch_add(1, Ordering::Relaxed);
        // Sending fails only if the client disconnected.
        let _ = self.sender.send(line);
    }
}

/// Specifies how the response to one request is encoded and grouped.
#[derive(Default)]
pub struct ResponseDestination {
    pub raw_json: RawJsonSlot,
    pub batch: Option<Arc<ResponseBatch>>,
}

/// The responses to a JSON-RPC batch (2025-03-26), written together on drop.
pub struct ResponseBatch {
    responses: Mutex<Vec<Vec<u8>>>,
    output: OutputQueue,
}

impl ResponseBatch {
    pub fn new(output: OutputQueue) -> Arc<Self> {
        Arc::new(Self { responses: Mutex::default(), output })
    }
}

impl Drop for ResponseBatch {
    fn drop(&mut self) {
        let responses = lock_mutex(&self.responses);
        if !responses.is_empty() {
            self.output.write_line([b"[", &responses.join(&b',')[..], b"]"].concat());
        }
    }
}
