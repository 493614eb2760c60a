//! What each directive of Java's Datafaker gives. Names, places and the like come from the `fake` crate.

use std::fmt::{Display, Write};
use std::str::FromStr;

use chrono::{DateTime, Utc};
use fake::Fake;
use fake::faker::{address, company, creditcard, currency, internet, job, lorem, name, phone_number};
use fastrand::Rng;

use super::regexify::{any_of, regexify};
use super::template::{Template, invalid};
use crate::error::Result;

type Writer = dyn Fn(&mut String, &mut Rng) + Send + Sync;

pub struct Piece {
    pub write: Box<Writer>,
    pub most_bytes: usize,
}

pub fn piece(most_bytes: usize, write: impl Fn(&mut String, &mut Rng) + Send + Sync + 'static) -> Piece {
    Piece { write: Box::new(write), most_bytes }
}

pub fn plain(text: &str) -> Piece {
    let text = text.to_owned();
    piece(text.len(), move |out, _| out.push_str(&text))
}

fn shown<T: Display>(value: impl Fn(&mut Rng) -> T + Send + Sync + 'static) -> Result<Piece> {
    Ok(piece(256, move |out, random| _ = write!(out, "{}", value(random))))
}

struct Call<'a> {
    name: &'a str,
    args: &'a [&'a str],
    depth: usize,
}

/// A directive's names, with spaces between, and what it makes of its arguments.
type Directive = (&'static str, fn(&Call) -> Result<Piece>);

macro_rules! faked {
    ($names:literal, $faker:expr) => {
        ($names, |call| call.bare(shown(|_| $faker.fake::<String>())))
    };
}

const DIRECTIVES: &[Directive] = &[
    ("regexify", |call| regexify(call.takes::<1>()?[0])),
    ("numerify", |call| filled(call, &['#'])),
    ("letterify", |call| filled(call, &['?'])),
    ("bothify", |call| filled(call, &['#', '?'])),
    ("options.option", options),
    ("bool.bool random.nextBoolean", |call| call.bare(shown(Rng::bool))),
    ("number.numberBetween", |call| call.takes().and_then(|[min, end]| between(call.number(min)?, call.number(end)?))),
    ("number.randomDigit number.digit", |call| call.bare(between(0, 10))),
    ("number.randomDigitNotZero", |call| call.bare(between(1, 10))),
    ("number.randomNumber number.positive", |call| call.bare(between(1, 1_000_000_000))),
    ("number.digits", |call| regexify(&format!("[0-9]{{{}}}", call.number::<u32>(call.takes::<1>()?[0])?))),
    ("number.randomDouble", random_double),
    ("commerce.price", |call| call.bare(fraction(2, 0.0, 100.0))),
    ("date.past time.past timeAndDate.past", |call| away_from_now(call, -1)),
    ("date.future time.future timeAndDate.future", |call| away_from_now(call, 1)),
    ("date.birthday timeAndDate.birthday", birthday),
    ("internet.uuid", |call| call.bare(shown(|_| uuid::Uuid::new_v4()))),
    ("internet.url", |call| call.bare(regexify(r"www\.[a-z]{4,10}\.example/[a-z]{3,8}"))),
    ("idNumber.valid idNumber.ssnValid", |call| call.bare(regexify(r"[1-5]\d\d-\d\d-\d{4}"))),
    ("stock.nsdqSymbol stock.nyseSymbol", |call| call.bare(regexify("[A-E]{3}"))),
    ("commerce.productName", |call| call.bare(regexify(PRODUCTS))),
    ("color.name commerce.color", |call| call.bare(regexify(COLORS))),
    (STORY_NAMES, |call| call.bare(regexify(NAMES_IN_STORIES))),
    faked!("name.firstName", name::en::FirstName()),
    faked!("name.lastName", name::en::LastName()),
    faked!("name.name name.fullName", name::en::Name()),
    faked!("name.prefix", name::en::Title()),
    faked!("name.title job.title", job::en::Title()),
    faked!("name.username internet.username", internet::en::Username()),
    faked!("internet.emailAddress internet.safeEmailAddress", internet::en::SafeEmail()),
    faked!("internet.ipV4Address internet.publicIpV4Address", internet::en::IPv4()),
    faked!("internet.ipV6Address", internet::en::IPv6()),
    faked!("internet.macAddress", internet::en::MACAddress()),
    faked!("internet.userAgent internet.userAgentAny", internet::en::UserAgent()),
    faked!("address.city address.cityName", address::en::CityName()),
    faked!("address.state", address::en::StateName()),
    faked!("address.stateAbbr", address::en::StateAbbr()),
    faked!("address.country country.name", address::en::CountryName()),
    faked!("address.countryCode country.countryCode2", address::en::CountryCode()),
    faked!("address.streetName address.streetAddress", address::en::StreetName()),
    faked!("address.zipCode", address::en::ZipCode()),
    faked!("address.timeZone", address::en::TimeZone()),
    ("address.latitude", |call| call.bare(fraction(6, -90.0, 90.0))),
    ("address.longitude", |call| call.bare(fraction(6, -180.0, 180.0))),
    faked!("company.name", company::en::CompanyName()),
    faked!("company.industry commerce.department", company::en::Industry()),
    faked!("company.profession", company::en::Profession()),
    faked!("currency.code money.currencyCode country.currencyCode", currency::en::CurrencyCode()),
    faked!("currency.name money.currency", currency::en::CurrencyName()),
    faked!("finance.creditCard business.creditCardNumber", creditcard::en::CreditCardNumber()),
    faked!("phoneNumber.phoneNumber", phone_number::en::PhoneNumber()),
    faked!("phoneNumber.cellPhone", phone_number::en::CellNumber()),
    faked!("lorem.word", lorem::en::Word()),
    faked!("lorem.sentence harryPotter.quote", lorem::en::Sentence(3..9)),
];

const PRODUCTS: &str = "(Small|Light|Sturdy|Plain) (Oak|Steel|Wool|Paper|Stone) (Chair|Lamp|Hat|Table|Bag|Clock)";
const COLORS: &str = "red|orange|yellow|green|blue|violet|black|white|grey";
/// Tutorials group by these, and so need few distinct values, but not the true ones.
const STORY_NAMES: &str = "superhero.name superhero.power harryPotter.spell harryPotter.spells harryPotter.character \
    harryPotter.characters harryPotter.location harryPotter.house gameOfThrones.character gameOfThrones.house beer.name \
    drWho.theDoctors rickAndMorty.character rickAndMorty.location space.nasaSpaceCraft space.star \
    hitchhikersGuideToTheGalaxy.character hitchhikersGuideToTheGalaxy.starship hitchhikersGuideToTheGalaxy.location";
const NAMES_IN_STORIES: &str = "(Amber|Iron|Silent|Winter|Swift) (Falcon|Ember|Tide|Thorn|Lantern|Comet)";

/// Datafaker takes a name in any letter case, and with underscores.
pub fn directive(name: &str, args: &[&str], depth: usize) -> Result<Piece> {
    let names = || DIRECTIVES.iter().flat_map(|(names, make)| names.split(' ').map(move |name| (name, make)));
    let bare = name.replace('_', "");
    let unknown = || invalid(format!("#{{{name}}} is not supported")).suggest(name, names().map(|(name, _)| name));
    let (_, make) = names().find(|(own, _)| own.eq_ignore_ascii_case(&bare)).ok_or_else(unknown)?;
    make(&Call { name, args, depth })
}

impl<'a> Call<'a> {
    fn takes<const COUNT: usize>(&self) -> Result<[&'a str; COUNT]> {
        let plural = if COUNT == 1 { "" } else { "s" };
        self.args.try_into().map_err(|_| invalid(format!("#{{{}}} takes {COUNT} argument{plural}", self.name)))
    }

    /// For a directive without arguments.
    fn bare(&self, piece: Result<Piece>) -> Result<Piece> {
        self.takes::<0>().and(piece)
    }

    fn number<T: FromStr>(&self, text: &str) -> Result<T> {
        text.trim().parse().map_err(|_| invalid(format!("#{{{}}} cannot take '{text}' for a number", self.name)))
    }
}

/// `#` stands for a digit and `?` for a letter, where they are among `marks`.
fn filled(call: &Call, marks: &'static [char]) -> Result<Piece> {
    let (pattern, is_upper) = match *call.args {
        [pattern, is_upper] => (pattern.to_owned(), is_upper.eq_ignore_ascii_case("true")),
        _ => (call.takes::<1>()?[0].to_owned(), false),
    };
    Ok(piece(pattern.len(), move |out, random| {
        out.extend(pattern.chars().map(|character| match character {
            _ if !marks.contains(&character) => character,
            '#' => random.digit(10),
            _ if is_upper => random.uppercase(),
            _ => random.lowercase(),
        }));
    }))
}

fn options(call: &Call) -> Result<Piece> {
    let option = |text: &&str| {
        let template = Template::nested(text, call.depth + 1)?;
        Ok(piece(template.most_bytes, move |out, random| template.write(out, random)))
    };
    if call.args.is_empty() {
        return Err(invalid(format!("#{{{}}} needs an argument", call.name)));
    }
    call.args.iter().map(option).collect::<Result<_>>().map(any_of)
}

/// As in Datafaker, `end` itself comes only if there is nothing else.
fn between(min: i64, end: i64) -> Result<Piece> {
    let (min, end) = (min.min(end), min.max(end));
    shown(move |random| if min == end { min } else { random.i64(min..end) })
}

fn random_double(call: &Call) -> Result<Piece> {
    let [places, min, max] = call.takes()?;
    fraction(call.number::<u8>(places)?.into(), call.number(min)?, call.number(max)?)
}

fn fraction(places: usize, min: f64, max: f64) -> Result<Piece> {
    Ok(piece(places + 320, move |out, random| _ = write!(out, "{:.places$}", min + random.f64() * (max - min))))
}

const DAY: i64 = 86_400_000;
const UNITS: [(&str, i64); 5] =
    [("MILLISECONDS", 1), ("SECONDS", 1000), ("MINUTES", 60_000), ("HOURS", 3_600_000), ("DAYS", DAY)];

/// The arguments are the most, perhaps the least, and their unit.
fn away_from_now(call: &Call, sign: i64) -> Result<Piece> {
    let [most, least, unit] = match *call.args {
        [most, unit] => [most, "0", unit],
        _ => call.takes()?,
    };
    let unit = crate::options::parse_choice(call.name, unit, &UNITS)?;
    let [least, most] = [least, most].map(|count| call.number(count).map(|count: u32| sign * i64::from(count) * unit));
    times(least?, most?)
}

/// The arguments are the least and the most age.
fn birthday(call: &Call) -> Result<Piece> {
    let ages = if call.args.is_empty() { ["18", "65"] } else { call.takes()? };
    let [least, most] = ages.map(|age| call.number(age).map(|age: u16| -i64::from(age) * 36_525 * DAY / 100));
    times(least?, most?)
}

/// Between two offsets from now, in milliseconds.
fn times(first: i64, second: i64) -> Result<Piece> {
    if first.abs().max(second.abs()) > 365_000 * DAY {
        return Err(invalid("a time can be at most 1,000 years away"));
    }
    shown(move |random| {
        let millis = Utc::now().timestamp_millis() + random.i64(first.min(second)..=first.max(second));
        DateTime::from_timestamp_millis(millis).unwrap_or_default().naive_utc()
    })
}

#[test]
fn the_manual_lists_every_directive() {
    let page = include_str!("../../../../docs/connectors.md");
    let is_listed = |name: &&str| {
        let (group, own) = name.split_once('.').unwrap_or(("", name));
        let is_its_row = |line: &&str| line.starts_with(&format!("| `{group}`")) || group.is_empty();
        page.lines().filter(is_its_row).any(|line| line.contains(&format!("`{own}")))
    };
    let names = DIRECTIVES.iter().flat_map(|(names, _)| names.split(' '));
    assert_eq!(Vec::from_iter(names.filter(|name| !is_listed(name))), [""; 0]);
}
