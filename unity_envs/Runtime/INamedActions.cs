using System.Collections.Generic;
using MLAgentsTransfer.Core;

namespace MLAgentsTransfer
{
    /// <summary>
    /// For an Agent, which names the actions of its Behavior Parameters, or for an actuator, which names its own. The
    /// trainer then follows each action through any edit.
    /// </summary>
    public interface INamedActions
    {
        /// <summary>It is called once, and only while a trainer is connected.</summary>
        void NameActions(ActionNames names);
    }

    /// <summary>Takes the names in the order of the actions. Give "" for one that is to have none.</summary>
    public class ActionNames
    {
        internal readonly List<string> ContinuousActions = new List<string>();
        internal readonly List<BranchLayout> Branches = new List<BranchLayout>();

        public void Continuous(params string[] actions) => ContinuousActions.AddRange(actions);

        /// <summary>Names the next discrete branch, and either all of its options or none.</summary>
        public void Branch(string name, params string[] options) => Branches.Add(new BranchLayout { name = name, options = options });
    }
}
