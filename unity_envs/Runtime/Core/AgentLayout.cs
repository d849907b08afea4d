using System;
using System.Collections.Generic;

namespace MLAgentsTransfer.Core
{
    /// <summary>
    /// An agent's sensors and actuators, each in Unity's order. The Editor stores it as JSON, so the fields keep their
    /// names.
    /// </summary>
    [Serializable]
    public class AgentLayout
    {
        public string behavior = "";
        public List<SensorLayout> sensors = new List<SensorLayout>();
        public List<ActuatorLayout> actuators = new List<ActuatorLayout>();
    }

    [Serializable]
    public class SensorLayout
    {
        public string name = "";
        public int[] shape = { };

        /// <summary>Of rays, or of a grid sensor that has a channel for each.</summary>
        public string[] tags = { };

        public bool hasRays;
        public int raysPerDirection;
        public float degrees;
        public bool alternating;

        public SensorLayout Renamed(string newName)
        {
            var copy = (SensorLayout)MemberwiseClone();
            copy.name = newName;
            return copy;
        }
    }

    [Serializable]
    public class ActuatorLayout
    {
        /// <summary>Begins the name of each of an Input Actuator's actuators. Alone, it stands for them all.</summary>
        public const string InputSystemName = "InputActionActuator";

        public string name = "";

        /// <summary>The actions in Behavior Parameters, whose name changes with their number.</summary>
        public bool isTheAgentsOwn;

        public int continuous;
        public int[] branches = { };

        public static ActuatorLayout TheAgentsOwn(int continuous, int[] branches)
        {
            var kind = continuous == 0 ? "Discrete"
                : branches.Length == 0 ? "Continuous"
                : $"Continuous-{continuous}-Discrete-{branches.Length}";
            return new ActuatorLayout
            {
                name = $"VectorActuator-{kind}", isTheAgentsOwn = true, continuous = continuous, branches = branches
            };
        }
    }
}
