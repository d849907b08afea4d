using Unity.MLAgents;
using Unity.MLAgents.Policies;
using UnityEngine;

namespace MLAgentsTransfer
{
    static class Training
    {
        /// <summary>Whether a component is switched on, and its agent's decisions come from a trainer.</summary>
        public static bool IsOnFor(Behaviour component) =>
            // The Inspector asks for sensors too, also outside Play mode. Academy.Instance would connect from there.
            component.enabled && Application.IsPlaying(component.gameObject)
            && Academy.IsInitialized && Academy.Instance.IsCommunicatorOn
            && !HasAnotherBrain(component.GetComponentInParent<BehaviorParameters>());

        static bool HasAnotherBrain(BehaviorParameters behavior) =>
            behavior != null && behavior.BehaviorType != BehaviorType.Default;
    }
}
