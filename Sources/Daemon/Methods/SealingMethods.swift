import Basics
import Control

extension Daemon {
    func sealingMethod(_ call: Call) throws(Failure) -> JSON { throw .noSuchMethod(call.method) }
}
