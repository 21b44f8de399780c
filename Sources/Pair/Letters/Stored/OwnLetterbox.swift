import Basics
import Primitives
import Wire

/// A letterbox as its receiver stores it.
struct OwnLetterbox: Equatable {
    /// With the key of the oldest day that can still be opened.
    private(set) var letterbox: Letterbox
    let privateKey: Secret
    /// Unix time.
    let created: Int64
    /// Every earlier day has been collected and read. It is never below the key's day.
    private(set) var firstOpenDay: Int64
    /// Set once its sender has let go of it.
    private(set) var lastDay: Int64?
    /// A device that has since been replaced knows its keys.
    var isFromBeforeMove = false

    init(kind: Letterbox.Kind, now: Moment, entropy: any Entropy) {
        let keys = X25519(entropy: entropy)
        letterbox = Letterbox(
            kind: kind, id: max(1, entropy.number()), publicKey: keys.publicKey,
            key: DayKey(day: now.day - 1, secret: entropy.secret()))
        privateKey = keys.privateKey
        created = now.unixTime
        firstOpenDay = Rotation.day(now.unixTime - LetterLimits.lateness.seconds)
    }

    var id: UInt64 { letterbox.id }
    var keyDay: Int64 { letterbox.key.day }

    /// The days on which letters may be waiting, or may come now.
    func openDays(_ now: Moment) -> Range<Int64> {
        let first = max(firstOpenDay, now.day - LetterLimits.keyDays)
        let last = min(lastDay ?? .max, Rotation.currentDays(now).upperBound)
        return first..<max(first, last + 1)
    }

    /// Whether a notice may name that day.
    func opens(day: Int64, _ now: Moment) -> Bool {
        day >= max(keyDay, now.day - LetterLimits.keyDays) && day <= min(lastDay ?? .max, now.day + 1)
    }

    /// Tomorrow is its last day, since the sender's clock may be there already.
    ///
    /// A clock that no relay vouches for may be days behind, and would cut off letters that are waiting.
    mutating func close(_ now: Moment, isClockRight: Bool) {
        let today = isClockRight ? now.day : max(now.day, keyDay + LetterLimits.keyDays)
        lastDay = lastDay ?? today + 1
    }

    /// With the keys given up that are no longer needed. Nil if that is all of them.
    func aged(firstOpenDay open: Int64, provenDay: Int64) -> Self? {
        let day = max(keyDay, provenDay - LetterLimits.keyDays, min(open, provenDay - 1))
        if let lastDay, day > lastDay { return nil }
        var aged = self
        aged.letterbox = letterbox.stepped(to: day) ?? letterbox
        aged.firstOpenDay = max(open, aged.keyDay)
        return aged
    }

    init(_ bytes: Bytes) throws(Malformed) {
        let fields = try Fields(bytes)
        letterbox = try Letterbox(Fields(fields.bytes(OwnLetterboxTag.letterbox)))
        privateKey = try fields.secret(OwnLetterboxTag.privateKey)
        created = try Self.time(fields.number(OwnLetterboxTag.created))
        firstOpenDay = try Self.time(fields.number(OwnLetterboxTag.firstOpenDay))
        lastDay = try fields.optionalNumber(OwnLetterboxTag.lastDay).map(Self.time)
        isFromBeforeMove = fields.flag(OwnLetterboxTag.isFromBeforeMove)
        guard firstOpenDay >= keyDay else { throw Malformed() }
    }

    var encoded: Bytes {
        var fields = Fields()
        fields.add(OwnLetterboxTag.letterbox, letterbox.fields.encoded)
        fields.add(OwnLetterboxTag.privateKey, privateKey.revealed)
        fields.add(OwnLetterboxTag.created, number: UInt64(clamping: created))
        fields.add(OwnLetterboxTag.firstOpenDay, number: UInt64(clamping: firstOpenDay))
        fields.add(OwnLetterboxTag.lastDay, number: lastDay.map(UInt64.init(clamping:)))
        fields.add(OwnLetterboxTag.isFromBeforeMove, flag: isFromBeforeMove)
        return fields.encoded
    }

    /// A time or a day that no sum or product here can overflow. A move brings them from another device.
    private static func time(_ number: UInt64) throws(Malformed) -> Int64 {
        guard number < 1 << 40 else { throw Malformed() }
        return Int64(number)
    }
}

private enum OwnLetterboxTag: UInt64, FieldTag {
    case letterbox = 1
    case privateKey = 2
    case created = 3
    case firstOpenDay = 4
    case lastDay = 5
    case isFromBeforeMove = 6
}
