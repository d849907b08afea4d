using System;
using System.Collections.Generic;
using System.Linq;
using MLAgentsTransfer.Core;
using Unity.MLAgents;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace MLAgentsTransfer
{
    /// <summary>Sends each behaviour's layout just before its first decision, also where its agents are spawned late.</summary>
    [AddComponentMenu("")]
    [DefaultExecutionOrder(-10000)]
    class Announcer : MonoBehaviour
    {
        /// <summary>Null unless a trainer has asked for layouts.</summary>
        public static Announcer Current;

        [NonSerialized]
        public LayoutChannel Channel;

        readonly Dictionary<string, Vector[]> m_Vectors = new Dictionary<string, Vector[]>(); // by behaviour
        readonly Dictionary<VectorSensor, Vector> m_Watched = new Dictionary<VectorSensor, Vector>();
        Delegate m_Agents;

        void Start()
        {
            Current = this;
            Academy.Instance.AgentPreStep += BeforeStep;
        }

        void OnDestroy() => Current = null;

        /// <summary>Null unless this sensor's names are yet to be sent, and no other agent's sensor is sending them.</summary>
        public Vector Listening(VectorSensor sensor)
        {
            if (!m_Watched.TryGetValue(sensor, out var vector) || vector.IsNamed)
            {
                return null;
            }
            vector.Speaker ??= sensor;
            return vector.Speaker == sensor ? vector : null;
        }

        void BeforeStep(int step)
        {
            foreach (var vectors in m_Vectors.Values)
            {
                Array.ForEach(vectors, each => each.IsNamed = each.Speaker != null);
            }
            try
            {
                // That delegate is replaced whenever an agent comes or goes, so most steps need no look at the agents.
                if (Internals.EveryAgent(Academy.Instance) is Delegate agents && !ReferenceEquals(agents, m_Agents))
                {
                    m_Agents = agents;
                    m_Watched.Clear();
                    foreach (var agent in agents.GetInvocationList().Select(each => each.Target).OfType<Agent>())
                    {
                        Meet(agent);
                    }
                }
            }
            catch (NotSupportedException failure)
            {
                Academy.Instance.AgentPreStep -= BeforeStep;
                Debug.LogWarning(failure.Message);
            }
        }

        void Meet(Agent agent)
        {
            var behavior = agent.GetComponent<BehaviorParameters>();
            if (behavior.BehaviorType != BehaviorType.Default)
            {
                return;
            }
            var (name, sensors) = (behavior.FullyQualifiedBehaviorName, Internals.SensorsOf(agent));
            if (!m_Vectors.TryGetValue(name, out var vectors))
            {
                Channel.Send(AgentReader.Read(agent));
                vectors = m_Vectors[name] = sensors.Select((_, index) => new Vector(Channel, name, index)).ToArray();
            }
            foreach (var (sensor, vector) in sensors.Zip(vectors, ValueTuple.Create))
            {
                if (!vector.IsNamed && Internals.Unwrapped(sensor) is VectorSensor filled)
                {
                    m_Watched[filled] = vector;
                }
            }
        }

        /// <summary>One sensor of a behaviour. The first agent to fill it speaks for all, for that one decision.</summary>
        public class Vector
        {
            readonly LayoutChannel m_Channel;
            readonly string m_Behavior;
            readonly int m_Index;

            public VectorSensor Speaker;
            public bool IsNamed;

            public Vector(LayoutChannel channel, string behavior, int index) => (m_Channel, m_Behavior, m_Index) = (channel, behavior, index);

            public void Name(params string[] values) => m_Channel.Send(new NamedValues
            {
                behavior = m_Behavior, sensor = m_Index, position = Internals.ValuesIn(Speaker), values = values
            });
        }
    }
}
