//! A way to one of the test's servers that can be cut, so that the store seems to go away.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    /// `None` once it is cut.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    pub fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            address: listener.local_addr().unwrap(),
            connections: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        let (server, connections) = (server.to_owned(), Arc::clone(&relay.connections));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(open) = &mut *connections.lock().unwrap() else {
                    return;
                };
                let server = TcpStream::connect(&server).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || {
                        let _ = io::copy(&mut from, &mut to);
                        let _ = to.shutdown(Shutdown::Both);
                    });
                }
                open.push(client);
            }
        });
        relay
    }

    /// Ends every connection, and refuses new ones.
    pub fn cut(&self) {
        for client in self.connections.lock().unwrap().take().unwrap() {
            let _ = client.shutdown(Shutdown::Both);
        }
        let _wake_the_listener = TcpStream::connect(self.address);
    }
}
