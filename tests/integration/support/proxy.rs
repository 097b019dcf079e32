use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};

use super::{ChildProcess, Installation};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LinkState {
    Open,
    /// Connections are closed as soon as they are used.
    Cut,
    /// Connections stay open, and no data is forwarded.
    Stalled,
    /// The next response to an inbox write is dropped with its connection. Then the link is open again.
    LosingAcknowledgement,
}

/// An external database: another installation's server behind a TCP proxy with fault injection.
pub struct Proxy {
    url: String,
    link: Arc<(Mutex<LinkState>, Condvar)>,
    socket: Arc<Mutex<PathBuf>>,
    _database_process: ChildProcess,
    /// Reaches the database directly.
    pub owner: Installation,
}

impl Proxy {
    pub fn new() -> Self {
        let owner = Installation::new();
        let (database_process, socket) = owner.hold_database();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url =
            format!("postgres://postgres:unprintable@{}/postgres?sslmode=disable", listener.local_addr().unwrap());
        let link = Arc::new((Mutex::new(LinkState::Open), Condvar::new()));
        let (shared, socket) = (link.clone(), Arc::new(Mutex::new(socket)));
        let target = socket.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = UnixStream::connect(&*target.lock().unwrap()) else { continue };
                client.set_nodelay(true).unwrap();
                let (ends, shared) = (Arc::new((client, server)), shared.clone());
                for is_upstream in [true, false] {
                    let (ends, link) = (ends.clone(), shared.clone());
                    std::thread::spawn(move || {
                        if is_upstream {
                            relay_bytes(&ends.0, &ends.1, &link, |_| false)
                        } else {
                            relay_bytes(&ends.1, &ends.0, &link, is_inbox_acknowledgement)
                        }
                        _ = (ends.0.shutdown(Shutdown::Both), ends.1.shutdown(Shutdown::Both));
                    });
                }
            }
        });
        Self { url, link, socket, _database_process: database_process, owner }
    }

    /// An installation that uses this database through the link.
    pub fn create_client(&self) -> Installation {
        Installation::new()
            .with_variable("DATABASE_URL", &self.url)
            .with_variable("ALSOVIEWED_SECRET", "the-shared-secret")
    }

    /// Terminates every connection, and routes new ones to the database of `other`.
    pub fn fail_over_to(&self, other: &Self) {
        self.socket.lock().unwrap().clone_from(&other.socket.lock().unwrap());
        self.owner
            .query_sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'alsoviewed'");
    }

    pub fn set_link(&self, link: LinkState) {
        *self.link.0.lock().unwrap() = link;
        self.link.1.notify_all();
    }
}

/// Whether a server's reply has a row whose only column is the boolean true, as a write to the inbox gets.
fn is_inbox_acknowledgement(reply: &[u8]) -> bool {
    memchr::memmem::find(reply, b"D\0\0\0\x0b\0\x01\0\0\0\x01\x01C").is_some()
}

fn relay_bytes(
    mut from: impl Read,
    mut to: impl Write,
    (link, changed): &(Mutex<LinkState>, Condvar),
    may_be_lost: fn(&[u8]) -> bool,
) {
    let mut buffer = vec![0; 65_536];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let mut link = changed.wait_while(link.lock().unwrap(), |link| *link == LinkState::Stalled).unwrap();
        if *link == LinkState::LosingAcknowledgement && may_be_lost(&buffer[..length]) {
            *link = LinkState::Open;
            return;
        }
        let is_cut = *link == LinkState::Cut;
        drop(link);
        if is_cut || to.write_all(&buffer[..length]).is_err() {
            return;
        }
    }
}
