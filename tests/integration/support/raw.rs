//! A connection that sends single messages, and gives the replies as a short transcript.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::{Buf, BufMut};

use super::{PATIENCE, Server};

pub struct Raw {
    socket: TcpStream,
    /// They are sent together, as a driver sends them.
    queued: Vec<u8>,
    /// The connection's id and secret.
    key: Vec<u8>,
}

fn strings(all: &[&str]) -> Vec<u8> {
    all.iter().flat_map(|text| text.bytes().chain([0])).collect()
}

impl Raw {
    /// It has sent nothing yet.
    pub fn open(server: &Server) -> Raw {
        let socket = TcpStream::connect(("127.0.0.1", server.port())).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Raw { socket, queued: Vec::new(), key: Vec::new() }
    }

    pub fn connect(server: &Server) -> Raw {
        let mut raw = Raw::open(server);
        assert!(raw.start_up(0, &["user", "rillway"]).replies().ends_with("ready I"));
        raw
    }

    /// `parameters` are names and values in turn.
    pub fn start_up(&mut self, minor_version: u8, parameters: &[&str]) -> &mut Self {
        self.sized(&[&[0, 3, 0, minor_version][..], &strings(parameters), &[0]].concat())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.queued.extend(bytes);
        self
    }

    fn sized(&mut self, body: &[u8]) -> &mut Self {
        self.bytes(&(body.len() as u32 + 4).to_be_bytes()).bytes(body)
    }

    pub fn message(&mut self, kind: u8, body: &[u8]) -> &mut Self {
        self.bytes(&[kind]).sized(body)
    }

    pub fn parse(&mut self, name: &str, sql: &str, types: &[u32]) -> &mut Self {
        let mut body = strings(&[name, sql]);
        body.put_u16(types.len() as u16);
        types.iter().for_each(|oid| body.put_u32(*oid));
        self.message(b'P', &body)
    }

    /// With parameters and results in text.
    pub fn bind(&mut self, portal: &str, statement: &str, parameters: &[&str]) -> &mut Self {
        let mut body = strings(&[portal, statement]);
        body.put_u32(parameters.len() as u32);
        for parameter in parameters {
            body.put_u32(parameter.len() as u32);
            body.extend(parameter.bytes());
        }
        body.put_u16(0);
        self.message(b'B', &body)
    }

    /// `target` is `S` for a statement or `P` for a portal, and then its name.
    pub fn describe(&mut self, target: &str) -> &mut Self {
        self.message(b'D', &strings(&[target]))
    }

    pub fn execute(&mut self, portal: &str, rows: u32) -> &mut Self {
        self.message(b'E', &[&strings(&[portal])[..], &rows.to_be_bytes()].concat())
    }

    pub fn sync(&mut self) -> String {
        self.message(b'S', &[]).replies()
    }

    pub fn send_query(&mut self, sql: &str) -> &mut Self {
        self.message(b'Q', &strings(&[sql]))
    }

    pub fn query(&mut self, sql: &str) -> String {
        self.send_query(sql).replies()
    }

    /// Returns once the server has dealt with the request.
    pub fn cancel(&self, server: &Server, has_secret: bool) {
        let mut request = [&[4, 210, 22, 46], &self.key[..]].concat();
        request[11] ^= u8::from(!has_secret);
        assert_eq!(Raw::open(server).sized(&request).replies(), "closed");
    }

    /// Those up to the server's being ready, or its closing the connection.
    pub fn replies(&mut self) -> String {
        let mut all = vec![self.reply()];
        while all.last().is_some_and(|last| !last.starts_with("ready") && last != "closed") {
            all.push(self.reply());
        }
        all.join(", ")
    }

    pub fn reply(&mut self) -> String {
        self.socket.write_all(&std::mem::take(&mut self.queued)).unwrap();
        let mut head = [0; 5];
        match self.socket.read_exact(&mut head) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => return "closed".to_owned(),
            other => other.unwrap(),
        }
        let mut body = vec![0; (&head[1..]).get_u32() as usize - 4];
        self.socket.read_exact(&mut body).unwrap();
        if head[0] == b'K' {
            self.key.clone_from(&body);
        }
        transcribe(head[0], &body)
    }
}

fn transcribe(kind: u8, mut body: &[u8]) -> String {
    let text = |bytes: &[u8]| bytes.escape_ascii().to_string();
    let parts: Vec<_> = body.split(|byte| *byte == 0).map(text).collect();
    let field = |code| parts.iter().find_map(|part| part.strip_prefix(code)).unwrap();
    let mut each = |read: &dyn Fn(&mut &[u8]) -> String| {
        (0..body.get_u16()).map(|_| read(&mut body)).collect::<Vec<_>>().join(" ")
    };
    match kind {
        b'1' => "parsed".to_owned(),
        b'2' => "bound".to_owned(),
        b'n' => "no data".to_owned(),
        b's' => "suspended".to_owned(),
        b'I' => "empty".to_owned(),
        b'C' => parts[0].clone(),
        b'Z' => format!("ready {}", parts[0]),
        b'S' => format!("{}={}", parts[0], parts[1]),
        b'E' | b'N' => format!("{} {}", field('S'), field('C')),
        b'd' => format!("<{}>", text(body)),
        b'R' => format!("login {} {}", body.get_u32(), text(body)),
        b't' => format!("takes ({})", each(&|body| body.get_u32().to_string())),
        b'D' => {
            let value = |body: &mut &[u8]| match usize::try_from(body.get_i32()) {
                Ok(length) => text(&body.copy_to_bytes(length)),
                Err(_) => "NULL".to_owned(),
            };
            format!("[{}]", each(&value))
        }
        b'T' => {
            let column = |body: &mut &[u8]| {
                let name = text(&body.copy_to_bytes(body.iter().position(|byte| *byte == 0).unwrap()));
                format!("{name}:{}", (&body.copy_to_bytes(19)[7..]).get_u32())
            };
            format!("gives ({})", each(&column))
        }
        other => char::from(other).to_string(),
    }
}
