import API

/// Every method of the socket, with its handler. What a method takes and when it may run is said by its type.
extension Method {
    static func named(_ name: String) -> Self? { byName[name] }

    private static let byName = Dictionary(uniqueKeysWithValues: all.map { ($0.type.name, $0) })

    /// In the order of docs/scripting.md.
    static let all: [Method] = [
        Method(RPC.Hello.self) { $0.hello },
        Method(RPC.GetStatus.self) { $0.status },
        Method(RPC.ListEvents.self) { $0.listEvents },
        Method(RPC.Stop.self) { $0.stop },

        Method(RPC.Invite.self) { $0.invite },
        Method(RPC.CancelInvitation.self) { $0.cancelInvitation },
        Method(RPC.Join.self) { $0.join },
        Method(RPC.Verify.self) { $0.verify },
        Method(RPC.ListContacts.self) { $0.listContacts },
        Method(RPC.RenameContact.self) { $0.rename },
        Method(RPC.RemoveContact.self) { $0.remove },

        Method(RPC.Send.self) { $0.send },
        Method(RPC.Receive.self) { $0.receive },
        Method(RPC.Acknowledge.self) { $0.acknowledge },
        Method(RPC.Release.self) { $0.release },
        Method(RPC.ListOutbox.self) { $0.outbox },
        Method(RPC.CancelMessage.self) { $0.cancel },
        Method(RPC.LeaveMessages.self) { $0.leave },
        Method(RPC.History.self) { $0.history },
        Method(RPC.Lifetime.self) { $0.lifetime },
        Method(RPC.Ping.self) { $0.ping },
        Method(RPC.Conversation.self) { $0.conversation },
        Method(RPC.SendFile.self) { $0.sendFile },
        Method(RPC.ReceiveFile.self) { $0.receiveFile },

        Method(RPC.CreateKey.self) { $0.createKey },
        Method(RPC.ListKeys.self) { $0.listKeys },
        Method(RPC.RevokeKey.self) { $0.revokeKey },

        Method(RPC.Lock.self) { $0.lockVault },
        Method(RPC.Unlock.self) { $0.unlockVault },
        Method(RPC.GetProtection.self) { $0.describeVault },
        Method(RPC.SealToTPM.self) { $0.sealToTPM },
        Method(RPC.RepairIndex.self) { $0.repairIndex },
        Method(RPC.CheckConsent.self) { $0.checkConsent },
        Method(RPC.ChangePasscode.self) { $0.changePasscode },
        Method(RPC.MakeDecoy.self) { $0.makeDecoy },
        Method(RPC.SetPanicPasscode.self) { $0.setPanicPasscode },
        Method(RPC.SetPhrase.self) { $0.setPhrase },
        Method(RPC.RecoverVault.self) { $0.recoverVault },
        Method(RPC.SetMode.self) { $0.setMode },
        Method(RPC.ListAttempts.self) { $0.listAttempts },
        Method(RPC.ListItems.self) { $0.listItems },
        Method(RPC.RemoveItem.self) { $0.removeItem },
        Method(RPC.FindItem.self) { $0.findItem },
        Method(RPC.AddItem.self) { $0.addItem },
        Method(RPC.ListIndexPart.self) { $0.listIndexPart },
        Method(RPC.MergeItems.self) { $0.mergeItems },

        Method(RPC.Seal.self) { $0.openVault[SealingAdapter.self].seal },
        Method(RPC.Unseal.self) { $0.openVault[SealingAdapter.self].unseal },
        Method(RPC.FinishUnsealing.self) { $0.openVault[SealingAdapter.self].finishUnsealing },
        Method(RPC.ListPrekeys.self) { $0.openVault[SealingAdapter.self].listPrekeys },

        Method(RPC.CreateSafe.self) { $0.openVault.safes.create },
        Method(RPC.OpenSafe.self) { $0.openVault.safes.open },
        Method(RPC.ListSafes.self) { $0.openVault.safes.list },
        Method(RPC.GetSafeStatus.self) { $0.openVault.safes.status },
        Method(RPC.GetSafeItem.self) { $0.openVault.safes.get },
        Method(RPC.PutSafeItem.self) { $0.openVault.safes.put },
        Method(RPC.CommitSafeItem.self) { $0.openVault.safes.commit },
        Method(RPC.ListSafeRequests.self) { $0.openVault.safes.listRequests },
        Method(RPC.ApproveSafeRequest.self) { $0.openVault.safes.approve },
        Method(RPC.DenySafeRequest.self) { $0.openVault.safes.deny },
        Method(RPC.RemoveSafeItem.self) { $0.openVault.safes.removeItem },
        Method(RPC.CloseSafe.self) { $0.openVault.safes.close },
        Method(RPC.DestroySafe.self) { $0.openVault.safes.destroy },

        Method(RPC.ReceiveMove.self) { $0.openVault.move.receive },
        Method(RPC.SendMove.self) { $0.openVault.move.send },
        Method(RPC.ConfirmMove.self) { $0.openVault.move.confirm },
        Method(RPC.GetMoveStatus.self) { $0.openVault.move.describe },
        Method(RPC.ResumeMove.self) { $0.openVault.move.goOn },
        Method(RPC.CancelMove.self) { $0.openVault.move.cancel },

        Method(RPC.ListRelays.self) { $0.listRelays },
        Method(RPC.AddRelay.self) { $0.addRelay },
        Method(RPC.RemoveRelay.self) { $0.removeRelay },
        Method(RPC.TestRelays.self) { $0.testRelays },
        Method(RPC.ReplaceRelay.self) { $0.replaceRelay },
        Method(RPC.ProposeRelays.self) { $0.proposeRelays },
        Method(RPC.AnswerRelays.self) { $0.answerRelays },
        Method(RPC.TurnWakeUpsOn.self) { $0.openVault.wakeUps.turnOn },
        Method(RPC.TurnWakeUpsOff.self) { $0.openVault.wakeUps.turnOff },
        Method(RPC.GetWakeStatus.self) { $0.openVault.wakeUps.describe },
        Method(RPC.TestWakeUps.self) { $0.openVault.wakeUps.test },

        Method(RPC.ListSettings.self) { $0.listSettings },
        Method(RPC.GetSetting.self) { $0.getSetting },
        Method(RPC.SetSetting.self) { $0.configure },
    ]
}
