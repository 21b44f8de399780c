import Basics
import Pair
import Services

extension MoveAdapter {
    func explain(_ error: MoveError) -> Failure {
        func parts(of failure: Failure) -> (Failure.Status, String, String) {
            (failure.status, failure.cause, failure.remedy)
        }
        let (status, cause, remedy): (Failure.Status, String, String) =
            switch error {
            case .notEmpty:
                (
                    .usage, "this vault already has contacts, codes or files, and a move needs an empty one",
                    "receive it in a new --home, or empty this one with 'dyad wipe'"
                )
            case .alreadyUnderWay: (.failed, "a move is already under way", "see 'dyad move status'")
            case .earlierMoveUnfinished:
                (
                    .failed, "the device that this vault came from has not said that it has erased its copy",
                    "run 'dyad move send' there; if it is gone or wiped, run 'dyad move cancel --force' here"
                )
            case .notUnderWay: (.usage, "no move is under way", "see 'dyad move status'")
            case .noSASYet:
                (
                    .usage, "no move has got as far as an SAS",
                    "run 'dyad move receive' on the new device, and 'dyad move send' on the old"
                )
            case .sasMismatch:
                (
                    .refused, "the SAS does not match",
                    "check for a typo; if there is none, someone stands between the devices: run 'dyad move cancel'"
                )
            case .tooLate:
                (
                    .failed, "the new device has taken over, so the move cannot be cancelled",
                    "let the old device finish with 'dyad move send'; if it is gone, add --force on the new one"
                )
            case .needsHybrid(let contact):
                (
                    .refused, "\(daemon.name(contact)) is a hybrid pair, and the new device has no ML-KEM",
                    "run 'dyad move cancel', and use OpenSSL 3.5 or later there"
                )
            case .outOfTouch(let contact):
                (
                    .failed, "\(daemon.name(contact)) has not been in touch through your last \(Limits.tokens) moves",
                    "wait until they are, or remove them"
                )
            case .payloadTooLarge(let limit):
                (.failed, "the vault's index and contacts are over \(limit >> 20) MiB", "remove some items")
            case .needsLetters:
                (
                    .failed, "this vault has send keys, and dyad on the new device is too old for them",
                    "upgrade dyad there, or revoke the keys ('dyad key ls'), then move again"
                )
            case .newerFormat:
                (
                    .failed, "this dyad cannot read what the old device sent",
                    "upgrade dyad here, then run 'dyad move receive' again"
                )
            case .link(let refusal): parts(of: refusal.failure(naming: daemon.name))
            case .failed(let failure): parts(of: failure)
            }
        return Failure(status, error.kind, cause, remedy: remedy)
    }
}

extension MoveStatus {
    /// `problem` is this status's, in words.
    func explanation(problem: Failure?) -> String {
        let other = isNewDevice ? "the old device" : "the new device"
        if isDoubled {
            return
                "the old device was forced to cancel, but the new one has taken over, and contacts will refuse the old; use the new one, and run 'dyad wipe' on the old"
        }
        if let problem { return "the move is paused: \(problem.cause)" }
        if isOtherPaused, ![.done, .cancelled].contains(phase) {
            return "\(other) has paused; see 'dyad move status' there"
        }
        return switch phase {
        case .pairing: "waiting for \(other)"
        case .confirming: "waiting for you to confirm the SAS that \(other) shows: dyad move confirm SAS"
        case .awaitingConfirmation: "waiting for the SAS to be confirmed on \(other)"
        case .copying: "copying the vault"
        case .draining: "waiting for messages to be delivered or read here; 'dyad move send --force' gives them up"
        case .handingOver: "this device has stopped, and is handing over to the new one"
        case .recalling:
            "waiting for the new device to agree to cancel; if it already has, or is destroyed, add --force"
        case .arrived: "this device has taken over; the old one has not yet said that it has erased its copy"
        case .done:
            isNewDevice
                ? "the move is complete, and the old device has erased its copy"
                : "the move is complete, and this vault is erased"
        case .cancelled: failure?.failure.cause ?? "the move was cancelled, and the old device keeps everything"
        }
    }
}
