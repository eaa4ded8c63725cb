//! How messages and content cross the one byte stream. Each request has a yamux stream of its own.

use crate::Connection;
use crate::timeout::sleep_awake;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::future::poll_fn;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream, ReadBuf, Take};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};
use tokio_util::io::SyncIoBridge;
use tokio_util::sync::CancellationToken;

/// The list of a workspace with the most files that are copied fits in this.
const MAX_MESSAGE_BYTES: u32 = 256 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// With this many streams, it bounds what the other end can make this one hold unread.
const MAX_STREAMS: usize = 512;
const MAX_UNREAD_BYTES: usize = 144 << 20;

/// Stands for the length of content that is not given.
const ABSENT: u64 = u64::MAX;

/// Each transfer occupies a thread, and a thousand workers may start at once.
static TRANSFERS: Semaphore = Semaphore::const_new(64);

pub(super) type Stream = Compat<yamux::Stream>;

/// One end of a connection. Cancelling `closed` ends it, and that fires when it has ended for any other reason.
#[derive(Clone)]
pub(super) struct Channel {
    wanted: mpsc::UnboundedSender<oneshot::Sender<Stream>>,
    pub closed: CancellationToken,
}

impl Channel {
    /// `on_stream` is given the streams that the other end opens.
    pub fn new(io: impl Connection + 'static, mode: yamux::Mode, on_stream: impl Fn(Stream) + Send + 'static) -> Self {
        let mut config = yamux::Config::default();
        config.set_max_num_streams(MAX_STREAMS).set_max_connection_receive_window(Some(MAX_UNREAD_BYTES));
        config.set_split_send_size(BUFFER_BYTES);
        let io = BufStream::with_capacity(BUFFER_BYTES, 2 * BUFFER_BYTES, io).compat();
        let mut connection = yamux::Connection::new(io, config, mode);
        let (wanted, mut askers) = mpsc::unbounded_channel::<oneshot::Sender<Stream>>();
        let mut asker = None;
        let drive = poll_fn(move |cx| -> Poll<Option<()>> {
            loop {
                if asker.is_none()
                    && let Poll::Ready(next) = askers.poll_recv(cx)
                {
                    asker = next;
                }
                if let Some(waiting) = asker.take() {
                    match connection.poll_new_outbound(cx) {
                        Poll::Ready(Ok(stream)) => {
                            waiting.send(stream.compat()).ok();
                            continue;
                        }
                        Poll::Ready(Err(_)) => return Poll::Ready(None),
                        Poll::Pending => asker = Some(waiting),
                    }
                }
                let Some(Ok(stream)) = ready!(connection.poll_next_inbound(cx)) else { return Poll::Ready(None) };
                on_stream(stream.compat());
            }
        });
        let closed = CancellationToken::new();
        let on_end = closed.clone();
        tokio::spawn(async move {
            on_end.run_until_cancelled(drive).await;
            on_end.cancel();
        });
        Self { wanted, closed }
    }

    /// Opens a stream with its first message.
    pub async fn open(&self, first: &impl Serialize) -> io::Result<Stream> {
        let (asker, opened) = oneshot::channel();
        self.wanted.send(asker).ok();
        let mut stream = opened.await.map_err(|_| ErrorKind::BrokenPipe)?;
        send(&mut stream, first).await?;
        Ok(stream)
    }
}

/// A message is JSON after its length.
pub(super) async fn send(to: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = u32::try_from(json.len()).ok().filter(|length| *length <= MAX_MESSAGE_BYTES);
    to.write_all(&[&length.ok_or(ErrorKind::FileTooLarge)?.to_be_bytes(), &json[..]].concat()).await
}

pub(super) async fn receive<T: DeserializeOwned>(from: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    receive_at_most(MAX_MESSAGE_BYTES, from).await
}

pub(super) async fn receive_at_most<T: DeserializeOwned>(
    max_bytes: u32,
    from: &mut (impl AsyncRead + Unpin),
) -> io::Result<T> {
    let length = from.read_u32().await?;
    if length > max_bytes {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut json = Vec::new();
    Exactly(from.take(length.into())).read_to_end(&mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}

/// A reader that fails if it ends before its limit, so that a lost connection does not pass for a shorter file.
pub(super) struct Exactly<R>(pub Take<R>);

impl<R: AsyncRead + Unpin> AsyncRead for Exactly<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (expected, room) = (self.0.limit(), buffer.remaining());
        ready!(Pin::new(&mut self.0).poll_read(cx, buffer))?;
        let is_cut = expected > 0 && room > 0 && buffer.remaining() == room;
        Poll::Ready(if is_cut { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) })
    }
}

/// A stream on which a read or a write fails once it has waited for so long.
pub(super) struct Timed<S> {
    stream: S,
    max_wait: Duration,
    wait: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl<S: Unpin> Timed<S> {
    pub fn new(stream: S, max_wait: Duration) -> Self {
        Self { stream, max_wait, wait: None }
    }

    fn poll<T>(
        &mut self,
        cx: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut S>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if let Poll::Ready(result) = operation(Pin::new(&mut self.stream), cx) {
            self.wait = None;
            return Poll::Ready(result);
        }
        let wait = self.wait.get_or_insert_with(|| Box::pin(sleep_awake(self.max_wait, || true)));
        ready!(wait.as_mut().poll(cx));
        // A buffer that is dropped tries once more, which must not wait again.
        (self.wait, self.max_wait) = (None, Duration::ZERO);
        Poll::Ready(Err(ErrorKind::TimedOut.into()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Timed<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.poll(cx, |stream, cx| stream.poll_read(cx, buffer))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Timed<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |stream, cx| stream.poll_write(cx, bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(cx, S::poll_flush)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(cx, S::poll_shutdown)
    }
}

type Bridge<'a> = SyncIoBridge<Timed<&'a mut Stream>>;

/// Sends pieces of content one after another, from a blocking thread.
pub(super) struct Outlet<'a>(BufWriter<Bridge<'a>>);

/// Receives what an [`Outlet`] sends.
pub(super) struct Inlet<'a>(BufReader<Bridge<'a>>);

impl Outlet<'_> {
    /// Sends so many bytes of a reader, or word that this piece is not given.
    pub fn put(&mut self, content: Option<(impl Read, u64)>) -> io::Result<()> {
        let Some((reader, size)) = content else { return self.0.write_all(&ABSENT.to_be_bytes()) };
        self.0.write_all(&size.to_be_bytes())?;
        let sent = io::copy(&mut reader.take(size), &mut self.0)?;
        if sent == size { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

impl Inlet<'_> {
    /// The next piece, which must be read to its end, and its length. It may end early.
    pub fn next(&mut self, max_bytes: u64) -> io::Result<Option<(impl Read, u64)>> {
        let mut size = [0; 8];
        self.0.read_exact(&mut size)?;
        match u64::from_be_bytes(size) {
            ABSENT => Ok(None),
            size if size > max_bytes => Err(ErrorKind::FileTooLarge.into()),
            size => Ok(Some(((&mut self.0).take(size), size))),
        }
    }
}

/// Has `work` send content, and gives the stream back. It fails if the other end takes none for `max_wait`.
pub(super) async fn sending<T: Send + 'static>(
    stream: Stream,
    max_wait: Duration,
    work: impl FnOnce(&mut Outlet) -> io::Result<T> + Send + 'static,
) -> io::Result<(Stream, T)> {
    transfer(stream, max_wait, |bridge| {
        let mut outlet = Outlet(BufWriter::with_capacity(BUFFER_BYTES, bridge));
        work(&mut outlet).and_then(|value| outlet.0.flush().map(|()| value))
    })
    .await
}

/// Has `work` receive content, which must be the last that the other end sends before it hears from this one.
pub(super) async fn receiving<T: Send + 'static>(
    stream: Stream,
    max_wait: Duration,
    work: impl FnOnce(&mut Inlet) -> io::Result<T> + Send + 'static,
) -> io::Result<(Stream, T)> {
    transfer(stream, max_wait, |bridge| work(&mut Inlet(BufReader::with_capacity(BUFFER_BYTES, bridge)))).await
}

async fn transfer<T: Send + 'static>(
    mut stream: Stream,
    max_wait: Duration,
    work: impl FnOnce(Bridge) -> io::Result<T> + Send + 'static,
) -> io::Result<(Stream, T)> {
    let permit = TRANSFERS.acquire().await;
    let done = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        let value = work(SyncIoBridge::new(Timed::new(&mut stream, max_wait)))?;
        Ok((stream, value))
    });
    done.await?
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::{Instant, sleep};

    #[tokio::test(start_paused = true)]
    async fn a_slow_transfer_goes_on_and_a_stalled_one_fails() {
        let (near, mut far) = tokio::io::duplex(1);
        let (mut near, started) = (Timed::new(near, Duration::from_secs(3)), Instant::now());
        let send_slowly = async {
            for byte in *b"abc" {
                sleep(Duration::from_secs(2)).await;
                far.write_u8(byte).await.unwrap();
            }
        };
        let mut received = Vec::new();
        let (read, ()) = tokio::join!(near.read_to_end(&mut received), send_slowly);
        assert_eq!((read.unwrap_err().kind(), &received[..]), (ErrorKind::TimedOut, &b"abc"[..]));
        assert_eq!(near.write_all(b"xy").await.unwrap_err().kind(), ErrorKind::TimedOut);
        assert_eq!(started.elapsed().as_secs(), 9);
    }

    #[tokio::test]
    async fn a_message_that_is_too_long_is_refused_unread() {
        let refused = receive_at_most::<String>(3, &mut &4u32.to_be_bytes()[..]).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
