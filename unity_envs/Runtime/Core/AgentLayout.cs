using System;

namespace MLAgentsTransfer.Core
{
    // These are sent to the trainer as JSON, so the fields have the names that it reads. What has no name is "".

    /// <summary>An agent's sensors and actuators, each in Unity's order.</summary>
    [Serializable]
    public class AgentLayout
    {
        public string behavior = "";
        public SensorLayout[] sensors = { };
        public ActuatorLayout[] actuators = { };
    }

    [Serializable]
    public class SensorLayout
    {
        public string name = "";

        /// <summary>A name for each value of one frame, or for each tag of a grid; or none at all.</summary>
        public string[] values = { };

        /// <summary>One for a ray sensor, and none for any other. JsonUtility cannot write a null.</summary>
        public RayLayout[] rays = { };
    }

    [Serializable]
    public class RayLayout
    {
        public string[] tags = { };
        public int per_direction;
        public float degrees;
        public bool alternating;
    }

    [Serializable]
    public class ActuatorLayout
    {
        public string name = "";
        public string[] continuous = { };
        public BranchLayout[] branches = { };
    }

    [Serializable]
    public class BranchLayout
    {
        public string name = "";
        public string[] options = { };
    }

    /// <summary>Follows a layout, and names the values that one call has added to a vector sensor.</summary>
    [Serializable]
    public class NamedValues
    {
        public string behavior = "";
        public int sensor;
        public int position;
        public string[] values = { };
    }
}
