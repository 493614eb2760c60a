//! As much of a schema registry as a client needs, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

pub struct Registry {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    /// The schemas' ids count from 1.
    pub fn start(schemas: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let registry =
            Registry { url: format!("http://{}/", listener.local_addr().unwrap()), requests: Arc::default() };
        let (mut schemas, requests) =
            (Vec::from_iter(schemas.iter().map(|text| json!(text))), registry.requests.clone());
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| answer(&client, &mut schemas, &requests))
        });
        registry
    }

    /// Each one's method, path and authorization.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }
}

fn answer(mut client: &TcpStream, schemas: &mut Vec<Value>, requests: &Mutex<Vec<String>>) {
    let mut reader = BufReader::new(client);
    let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let request = head[0].trim_end_matches(" HTTP/1.1");
    requests.lock().push(format!("{request} {}", header("authorization: ")));
    let found = match request.strip_prefix("GET /schemas/ids/") {
        Some(id) => schemas.get(id.parse::<usize>().unwrap() - 1).map(|schema| json!({"schema": schema})),
        None => {
            let body: Value =
                serde_json::from_reader(reader.take(header("content-length: ").parse().unwrap())).unwrap();
            schemas.push(body["schema"].clone());
            Some(json!({"id": schemas.len()}))
        }
    };
    let (status, body) =
        found.map_or((404, json!({"error_code": 40403, "message": "Schema not found"})), |found| (200, found));
    let body = body.to_string();
    write!(client, "HTTP/1.1 {status} \r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len()).unwrap();
}
