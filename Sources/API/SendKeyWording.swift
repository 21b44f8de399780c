import Basics
import Wire

extension PrintedCodeError {
    /// `source` names where the text came from. No part of the text is repeated.
    package func failure(ofSendKeyIn source: String) -> Failure {
        let again = "copy the whole key again, or make a new one with 'dyad key create NAME' on the receiver"
        let (kind, cause, remedy): (ErrorKind, String, String) =
            switch self {
            case .missing:
                (
                    .keyMissing, "there is no send key in \(source)",
                    "give what 'dyad key create' printed, which starts with \(SendKey.prefix); a file goes in --key-file"
                )
            case .cut: (.keyCut, "a send key in \(source) is too short: a part of it is missing", again)
            case .mistyped:
                (
                    .keyMistyped, "a send key in \(source) fails its checksum: a character is wrong, missing or extra",
                    again
                )
            case .otherKind:
                (
                    .wrongKindOfCode, "\(source) holds a pairing code, not a send key",
                    "give a pairing code to 'dyad join'; for a send key, run 'dyad key create NAME' on the receiver"
                )
            case .unknownFlag:
                (.keyTooNew, "a send key in \(source) uses a feature that this dyad lacks", "upgrade dyad here")
            case .badRelay:
                (
                    .keyBadRelay, "a send key in \(source) names a relay that is not a valid https address",
                    "ask the receiver for a new key"
                )
            case .several:
                (.tooMany, "\(source) holds more than \(SendKey.countLimit) send keys", "post to fewer at a time")
            case .tooLong: (.tooLarge, "\(source) is over 256 KiB", "give only the keys")
            }
        return Failure(.usage, kind, cause, remedy: remedy)
    }
}
