//! Decoding messages without running out of stack.
//!
//! prost decodes by recursion. Its own limit of 100 levels is too low for a DataFrame of many
//! steps, and cannot be raised, only switched off. So the depth is first measured here, in a loop.

use std::marker::PhantomData;

use prost::bytes::Buf;
use prost::encoding::{WireType, decode_key, decode_varint};
use prost::{Message, Name};
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf};
use tonic_prost::ProstEncoder;

/// The most messages within each other in a request. A step of a DataFrame takes two.
const MAX_REQUEST_DEPTH: usize = 5_000;

/// Each message's name, and for each field that holds a message, its number and that message's
/// position here.
const NESTING: &[(&str, &[(u32, usize)])] = include!(concat!(env!("OUT_DIR"), "/nesting.rs"));

pub type ServerCodec<Sent, Received> = Codec<Sent, Received, MAX_REQUEST_DEPTH>;

/// Sends `Sent`, and receives `Received` if it is at most `MAX_DEPTH` deep.
pub struct Codec<Sent, Received, const MAX_DEPTH: usize>(PhantomData<(Sent, Received)>);

impl<Sent, Received, const MAX_DEPTH: usize> Default for Codec<Sent, Received, MAX_DEPTH> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Sent, Received, const MAX_DEPTH: usize> tonic::codec::Codec
    for Codec<Sent, Received, MAX_DEPTH>
where
    Sent: Message + Send + 'static,
    Received: Name + Default + Send + 'static,
{
    type Encode = Sent;
    type Decode = Received;
    type Encoder = ProstEncoder<Sent>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::default())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Sent, Received: Name + Default, const MAX_DEPTH: usize> tonic::codec::Decoder
    for Codec<Sent, Received, MAX_DEPTH>
{
    type Item = Received;
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf<'_>) -> Result<Option<Received>, Status> {
        let bytes = source.copy_to_bytes(source.remaining());
        let name = Received::full_name();
        let root = NESTING.iter().position(|(own, _)| *own == name);
        match root.and_then(|root| is_within_depth(&bytes, root, MAX_DEPTH)) {
            Some(true) => Received::decode(bytes).map(Some).map_err(|_| malformed()),
            Some(false) => Err(Status::invalid_argument(format!(
                "Tenon does not support messages more than {MAX_DEPTH} levels deep."
            ))),
            None => Err(malformed()),
        }
    }
}

fn malformed() -> Status {
    Status::invalid_argument("The message is not one of Spark Connect.")
}

/// Whether `bytes`, which are the message at position `root` of [`NESTING`], have at most
/// `max_depth` levels. `None` if they are malformed.
fn is_within_depth(bytes: &[u8], root: usize, max_depth: usize) -> Option<bool> {
    // The messages that have been entered, each with what is left of it.
    let mut open = vec![(root, bytes)];
    while let Some((message, rest)) = open.last_mut() {
        if rest.is_empty() {
            open.pop();
            continue;
        }
        let (number, wire_type) = decode_key(rest).ok()?;
        let length = match wire_type {
            WireType::Varint => decode_varint(rest).map(|_| 0).ok()?,
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::LengthDelimited => usize::try_from(decode_varint(rest).ok()?).ok()?,
            // The protocol has no groups, and prost would skip them by recursion.
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        let value = rest.split_off(..length)?;
        let (_, fields) = NESTING[*message];
        if let Some(&(_, held)) = fields.iter().find(|(own, _)| *own == number) {
            if open.len() == max_depth {
                return Some(false);
            }
            open.push((held, value));
        }
    }
    Some(true)
}
