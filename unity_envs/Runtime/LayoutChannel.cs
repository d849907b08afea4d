using System;
using System.Text;
using Unity.MLAgents.SideChannels;
using UnityEngine;

namespace MLAgentsTransfer
{
    /// <summary>
    /// The side channel over which layouts go to the trainer. It does nothing until a trainer asks, which ML-Agents' own
    /// trainers never do.
    /// </summary>
    class LayoutChannel : SideChannel
    {
        LayoutChannel() => ChannelId = new Guid("7c1d6f0e-52b4-4a39-9d57-3e8a41c0b6f2");

        [RuntimeInitializeOnLoadMethod(RuntimeInitializeLoadType.BeforeSceneLoad)]
        static void Register()
        {
            var channel = new LayoutChannel();
            // Where the Editor does not reload scripts at Play, the last play's channel may still be there.
            SideChannelManager.UnregisterSideChannel(channel);
            SideChannelManager.RegisterSideChannel(channel);
        }

        /// <summary>The request comes while the Academy is being made, so the work has to wait for a Start.</summary>
        protected override void OnMessageReceived(IncomingMessage request)
        {
            var holder = new GameObject("ML-Agents Transfer") { hideFlags = HideFlags.HideInHierarchy };
            UnityEngine.Object.DontDestroyOnLoad(holder);
            holder.AddComponent<Announcer>().Channel = this;
        }

        public void Send(object message)
        {
            using (var outgoing = new OutgoingMessage())
            {
                // WriteString would turn each letter beyond ASCII into a question mark.
                outgoing.SetRawBytes(Encoding.UTF8.GetBytes(JsonUtility.ToJson(message)));
                QueueMessageToSend(outgoing);
            }
        }
    }
}
