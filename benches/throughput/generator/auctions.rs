//! Nexmark: people, auctions and bids (1 : 3 : 46) at 10,000 events per second of event time.

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;

use super::clock::Time;
use super::{Messages, routed};

/// 07:58, so that the stream crosses a full hour.
const START_MS: u64 = (7 * 60 + 58) * 60_000;

pub fn events(count: u64, seed: u64) -> Messages {
    // The crate derives its randomness from the event id, so the seed picks where in its endless
    // stream to start. Ids are shifted back so that their size does not depend on the seed.
    let people_skipped = 100 * fastrand::Rng::with_seed(seed).usize(10..1 << 40);
    let person = move |id: usize| id - people_skipped;
    let auction = move |id: usize| id - 3 * people_skipped;
    let config = NexmarkConfig {
        first_event_id: 50 * people_skipped,
        base_time: START_MS,
        us_states: ["AZ", "CA", "ID", "OR", "WA", "WY"].map(String::from).into(),
        ..NexmarkConfig::default()
    };
    Box::new((0..count).zip(EventGenerator::new(config)).map(move |(n, event)| {
        let time = Time(event.timestamp(), ' ');
        match event {
            Event::Person(p) => routed(n, format!(
                r#"{{"event_type":0,"person":{{"id":{},"name":"{}","emailAddress":"{}","creditCard":"{}","city":"{}","state":"{}","dateTime":"{time}","extra":"{}"}},"auction":null,"bid":null}}"#,
                person(p.id), p.name, p.email_address, p.credit_card, p.city, p.state, p.extra,
            )),
            Event::Auction(a) => routed(n, format!(
                r#"{{"event_type":1,"person":null,"auction":{{"id":{},"itemName":"{}","description":"{}","initialBid":{},"reserve":{},"dateTime":"{time}","expires":"{}","seller":{},"category":{},"extra":"{}"}},"bid":null}}"#,
                auction(a.id), a.item_name, a.description, a.initial_bid, a.reserve, Time(a.expires, ' '),
                person(a.seller), a.category, a.extra,
            )),
            Event::Bid(b) => routed(n, format!(
                r#"{{"event_type":2,"person":null,"auction":null,"bid":{{"auction":{},"bidder":{},"price":{},"channel":"{}","url":"{}","dateTime":"{time}","extra":"{}"}}}}"#,
                auction(b.auction), person(b.bidder), b.price, b.channel, b.url, b.extra,
            )),
        }
    }))
}
