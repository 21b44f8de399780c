import Basics
import Pair
import Wire

extension LetterObstacle {
    /// Why nothing can be left for the contact of that name.
    func failure(for name: String) -> Failure {
        func failure(_ kind: ErrorKind, _ cause: String, remedy: String, status: Failure.Status = .failed) -> Failure {
            Failure(status, kind, "no letter can be left for \(name): \(cause)", remedy: remedy)
        }
        let waitInstead = "keep the daemon running until the message is delivered"
        return switch self {
        case .turnedOff:
            failure(.lettersOff, "letters are off here", remedy: "run 'dyad config set letters on', or \(waitInstead)")
        case .turnedOffByContact:
            failure(
                .lettersOff, "they take no letters",
                remedy: "ask them to run 'dyad config set letters on', or \(waitInstead)")
        case .unsupported:
            failure(
                .peerTooOld, "their dyad is from before letters", remedy: "ask them to upgrade, or \(waitInstead)")
        case .noLetterbox:
            failure(
                .noLetterbox, "they have not given this device a letterbox yet",
                remedy: "that happens by itself once both are online with a dyad that has letters; "
                    + "try 'dyad ping \(name.shellQuoted)'")
        case .noRelay:
            failure(
                .noRelay, "this pair has no relay",
                remedy: "run 'dyad relay add ADDR' on both devices, or \(waitInstead)"
            )
        case .unverified:
            failure(
                .unverified, "they are not verified", remedy: "compare the SAS with 'dyad verify \(name.shellQuoted)'",
                status: .refused)
        case .tooLong:
            failure(
                .messageTooLarge, "a letter holds at most \(Letter.bodyLimit) bytes",
                remedy: "split the message, or \(waitInstead)", status: .usage)
        case .tooMany:
            failure(
                .tooMany,
                "at most \(Limits.letterBlobs) letters or \(Limits.letterBytes >> 20) MiB, in two copies, wait at a relay",
                remedy: "wait until some are read, or \(waitInstead)")
        case .shortLifetime:
            failure(
                .shortLifetime, "the pair has agreed on a short lifetime, so letters are left only on request",
                remedy: "use 'dyad send --wait left' or 'dyad stop --leave'")
        case .wrongClock(let relay):
            failure(
                .clockSkew, Failure.clockDiffers(from: relay).cause, remedy: Failure.clockDiffers(from: relay).remedy)
        case .relay(let problem): failure(problem.kind, problem.cause, remedy: problem.remedy, status: problem.status)
        }
    }
}

extension Failure {
    static func clockDiffers(from relay: RelayAddress) -> Self {
        Self(
            .failed, .clockSkew,
            "this device's clock is over an hour from that of the relay \(relay.location), or the relay tells no time",
            remedy:
                "check 'date' here; if it is right, tell the relay's operator, whose proxy must pass on the Date header"
        )
    }
}
