//! One client, from its config to the closing message. Whatever goes wrong here ends this connection alone.

use std::io::BufReader;
use std::net::TcpStream;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Instant;

use super::archive::Archive;
use super::limits::Share;
use super::scan::Scan;
use super::socket::Socket;
use super::worker::without_panic;
use super::{ERROR, INFO, Limits, Shared, WARNING};
use crate::io::mrd::image::Image;
use crate::io::mrd::stream::{Message, Preamble, Reader};
use crate::{Error, ErrorKind, Result};

/// The way to the client and to the log.
#[derive(Clone, Copy)]
pub(super) struct Peer<'a> {
    socket: &'a Socket<'a>,
    /// The log knows a scan by this alone.
    number: u64,
}

impl Peer<'_> {
    pub(super) fn image(self, image: Image) -> Result<()> {
        let sent = self.socket.send(&Message::Image(Box::new(image)));
        sent.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot send to the client: {cause}")))
    }

    pub(super) fn log(self, level: log::Level, text: impl std::fmt::Display) {
        log::log!(level, "scan {}: {text}", self.number);
    }

    /// Logs `text`, and sends it if the client is still there.
    pub(super) fn tell(self, level: log::Level, text: impl std::fmt::Display) {
        let text = text.to_string().replace(char::is_control, " ");
        self.log(level, &text);
        let label = match level {
            log::Level::Error => ERROR,
            log::Level::Warn => WARNING,
            _ => INFO,
        };
        let _ = self.socket.send(&Message::Text(format!("{label}{text}")));
    }
}

/// What the receiving thread hands on.
enum Arrival {
    Message(Message),
    Warning(String),
    Failure(Error),
}

/// Turns away a client for whom there is no place.
pub(super) fn refuse(shared: &Shared, stream: &TcpStream, number: u64, _place: Share) {
    let Limits { idle, connections, .. } = shared.settings.limits;
    let Ok(socket) = &Socket::new(stream, idle, &shared.is_stopping) else { return };
    let text =
        format_args!("the server is busy: it is at its limit of {connections} connections; try again later");
    Peer { socket, number }.tell(log::Level::Error, text);
    socket.close();
    socket.linger();
}

pub(super) fn serve(shared: &Shared, stream: &TcpStream, number: u64, place: Share) {
    let Ok(socket) = &Socket::new(stream, shared.settings.limits.idle, &shared.is_stopping) else { return };
    let (peer, (sender, arrivals)) = (Peer { socket, number }, channel());
    thread::scope(|scope| {
        let receiver = thread::Builder::new().spawn_scoped(scope, move || receive(shared, peer, sender));
        let outcome = match &receiver {
            Ok(_) => without_panic(|| follow(shared, peer, &arrivals)),
            Err(cause) => Err(Error::new(ErrorKind::OutOfMemory, format!("cannot start a thread: {cause}"))),
        };
        let mut place = Some(place);
        match outcome {
            // Whoever hears that the scan is over may start the next at once.
            Ok(()) => place = None,
            Err(error) if !socket.has_spoken() && error.kind() == ErrorKind::Format => {
                peer.log(log::Level::Debug, "the client left without a word");
            }
            Err(error) => peer.tell(log::Level::Error, error),
        }
        if shared.settings.raw_folder.is_some() {
            // A client may stop sending when it reads the close, and the rest of its scan would be lost.
            arrivals.iter().for_each(drop);
        }
        drop(arrivals);
        socket.close();
        let memory = receiver.ok().and_then(|receiver| receiver.join().ok());
        drop((memory, place));
    });
}

/// Reads the stream to its end, whether or not anyone still follows it. Returns its share of the server's memory.
fn receive<'a>(shared: &'a Shared, peer: Peer, sender: Sender<Arrival>) -> Share<'a> {
    let (limits, socket, mut memory) = (shared.settings.limits, peer.socket, shared.memory.nothing());
    let mut reader = Reader::new(BufReader::with_capacity(64 << 10, socket), "the stream", limits.message.0);
    let mut archive = Archive::new(shared.settings.raw_folder.as_deref(), peer.number);
    let mut pass_on = || {
        socket.await_message();
        let message = reader.message()?.ok_or_else(|| {
            Error::new(
                ErrorKind::Format,
                "the stream ends with no closing message, so its scan may be incomplete",
            )
        })?;
        if let Err(error) = archive.keep(&message) {
            let _ = sender.send(Arrival::Warning(format!("the raw data is not kept: {error}")));
        }
        if reader.position() > limits.scan.0 {
            return Err(Error::data(format!("the scan is larger than the limit of {}", limits.scan)));
        }
        // While this waits, TCP holds the client back.
        if !memory.grow_to(reader.position(), limits.idle) {
            let problem = format!("the scans under way are at their joint limit of {}", limits.total);
            return Err(Error::new(ErrorKind::OutOfMemory, problem));
        }
        let is_last = matches!(message, Message::Close);
        let _ = sender.send(Arrival::Message(message));
        Ok(is_last)
    };
    let failure = std::iter::repeat_with(|| without_panic(&mut pass_on))
        .find(|outcome| !matches!(outcome, Ok(false)))
        .and_then(Result::err);
    let has_failed = failure.map(|error| sender.send(Arrival::Failure(error))).is_some();
    match archive.finish() {
        Some(Ok(path)) => peer.log(log::Level::Info, format_args!("the raw data is in {}", path.display())),
        Some(Err(error)) => peer.log(log::Level::Error, error),
        None => {}
    }
    drop(sender);
    if has_failed {
        socket.linger();
    }
    memory
}

fn follow(shared: &Shared, peer: Peer, arrivals: &Receiver<Arrival>) -> Result<()> {
    let out_of_order = |problem: &str| Err(Error::new(ErrorKind::Format, format!("the stream {problem}")));
    let (presets, started) = (&shared.settings.presets, Instant::now());
    let (mut preset, mut scan) = (presets.find("")?, None::<Scan>);
    loop {
        let arrival = arrivals.try_recv().or_else(|_| {
            scan.iter_mut().for_each(Scan::use_pause);
            arrivals.recv()
        });
        let message = match arrival {
            Ok(Arrival::Message(message)) => message,
            Ok(Arrival::Warning(text)) => {
                peer.tell(log::Level::Warn, text);
                continue;
            }
            Ok(Arrival::Failure(error)) => return Err(error),
            Err(_) => return out_of_order("has ended"),
        };
        match (message, &mut scan) {
            (Message::ConfigName(config) | Message::ConfigText(config), None) => {
                preset = presets.find(&config)?
            }
            (Message::Header(xml), None) => {
                scan = Some(Scan::new(shared, peer, preset, Preamble::parse(&xml)?));
                peer.log(log::Level::Info, format_args!("started with the preset {}", preset.name));
            }
            (Message::Readout(readout), Some(scan)) => scan.push(*readout)?,
            (Message::Close, Some(scan)) => {
                let (images, seconds) = (scan.finish()?, started.elapsed().as_secs_f64());
                let plural = if images == 1 { "" } else { "s" };
                peer.log(log::Level::Info, format_args!("done: {images} image{plural} in {seconds:.2} s"));
                return Ok(());
            }
            (Message::Close, None) => return Ok(()),
            (Message::Text(_) | Message::Image(_) | Message::Other { .. }, _) => {}
            (Message::Readout(_), None) => return out_of_order("has a readout before the header"),
            (_, Some(_)) => {
                return out_of_order(
                    "has a config or a header after its header; send one scan on each connection",
                );
            }
        }
    }
}
