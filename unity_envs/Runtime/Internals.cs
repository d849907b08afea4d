using System;
using System.Collections.Generic;
using System.Reflection;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;

namespace MLAgentsTransfer
{
    /// <summary>
    /// What ML-Agents has no public way to. Asking a component for its sensors again is no way round that, since it would
    /// let go of those in use.
    /// </summary>
    static class Internals
    {
        static readonly FieldInfo k_SendState = Find<Academy>("AgentSendState");
        static readonly FieldInfo k_Sensors = Find<Agent>("sensors");
        static readonly FieldInfo k_Actuators = Find<Agent>("m_ActuatorManager");
        static readonly FieldInfo k_OwnActuator = Find<Agent>("m_VectorActuator");
        static readonly FieldInfo k_Wrapped = Find<StackingSensor>("m_WrappedSensor");
        static readonly FieldInfo k_Values = Find<VectorSensor>("m_Observations");

        /// <summary>Each enabled agent is the target of one of its parts. It throws unless all else here can be read.</summary>
        public static Delegate EveryAgent(Academy academy) =>
            k_SendState is null || k_Sensors is null || k_Actuators is null || k_OwnActuator is null || k_Wrapped is null || k_Values is null
                ? throw new NotSupportedException(
                    "ML-Agents Transfer cannot read the agents under this version of ML-Agents, so it sends no names. " +
                    "Training goes on without them. Update the package ML-Agents Transfer.")
                : (Delegate)k_SendState.GetValue(academy);

        public static List<ISensor> SensorsOf(Agent agent) => (List<ISensor>)k_Sensors.GetValue(agent);

        public static IEnumerable<IActuator> ActuatorsOf(Agent agent) => (IEnumerable<IActuator>)k_Actuators.GetValue(agent);

        /// <summary>The one for the actions in Behavior Parameters.</summary>
        public static IActuator OwnActuatorOf(Agent agent) => (IActuator)k_OwnActuator.GetValue(agent);

        public static ISensor Unwrapped(ISensor sensor) =>
            sensor is MarkedSensor marked ? Unwrapped(marked.Sensor)
            : sensor is StackingSensor ? Unwrapped((ISensor)k_Wrapped.GetValue(sensor))
            : sensor;

        /// <summary>Those that have been added for this decision so far.</summary>
        public static int ValuesIn(VectorSensor sensor) => ((List<float>)k_Values.GetValue(sensor)).Count;

        static FieldInfo Find<T>(string name) => typeof(T).GetField(name, BindingFlags.Instance | BindingFlags.NonPublic);
    }
}
