mod coercions;
mod messages;
mod properties;
mod random;
mod writing;
